"""Gradients, vmap and sharding of ops that declare what existing libraries need."""

import re

import jax
import jax_states
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose

FRAMEWORKS = ["jax"]


def affine(x, weight, bias=None, seen=None, want_last=False):
    out = x * weight[:, None] + (0 if bias is None else bias[:, None])
    return out, out[..., -1] if want_last else None, None if seen is None else seen + x.shape[2]


def inputs(place):
    return place.random(4, 6, 5), place.random(6), place.random(7)[:6]


def assert_close(actual, expected):
    jax.tree.map(lambda a, b: assert_allclose(a, b, 1e-4, 1e-5), actual, expected)


def with_gradients(function, **options):
    def loss(arrays):
        out, last, _ = results = function(*arrays, **options)
        return (out**2).sum() + (0 if last is None else last.sum()), results

    return jax.jit(jax.grad(loss, has_aux=True))


@pytest.mark.parametrize(("count", "want_last"), [(2, False), (3, True)])
def test_gradients_beside_a_state(place, library, count, want_last):
    options = {"seen": place(np.ones((4, 6), "int32")), "want_last": want_last}
    arrays = inputs(place)[:count]
    assert_close(*(with_gradients(f, **options)(arrays) for f in (library.affine, affine)))


def test_every_state_of_an_array(place, library):
    refused = jax_states.refused(
        lambda x, weight: library.affine(x, weight)[0],
        lambda x, weight: affine(x, weight)[0],
        lambda: {"x": place.random(2, 3, 8) + 0, "weight": place.random(3) + 0},
        1e-4,
    )
    assert refused == {"masked", "deleted"}


def test_second_derivatives(place, library):
    x = place.random(3, dtype="float64")
    twice = jax.grad(jax.grad(lambda x: library.square(library.square(x))))
    assert_close(jax.vmap(twice)(x), 12 * x**2)


@pytest.mark.parametrize("axes", [(0, None, None), (3, 1, None), (None, None, 0)])
def test_vmap_is_one_launch(place, library, axes):
    arrays = [
        x if axis is None else jax.numpy.stack([x, 2 * x, -x], axis)
        for x, axis in zip(inputs(place), axes, strict=True)
    ]
    ours, plain = (jax.jit(jax.vmap(f, axes)) for f in (library.affine, affine))
    assert_close(ours(*arrays), plain(*arrays))
    assert "while" not in ours.lower(*arrays).as_text()


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize(
    ("specs", "traffic"),
    [
        ([P("a"), P(), P()], {"all-reduce"}),  # The gradients of the weights are sums.
        ([P(None, "a"), P("a"), P("a")], set()),
        ([P("a", "b"), P("b"), P("b")], {"all-reduce"}),
    ],
)
def test_sharded_arrays_are_not_gathered(place, library, kind, specs, traffic):
    mesh = jax.make_mesh((2, 2), ("a", "b"), (kind, kind), devices=jax.devices("cpu")[:4])
    whole = inputs(place)
    arrays = [jax.device_put(x, NamedSharding(mesh, s)) for x, s in zip(whole, specs, strict=True)]
    expected = with_gradients(affine, want_last=True)(list(whole))
    with jax.set_mesh(mesh):
        function = with_gradients(library.affine, want_last=True)
        gradients, (out, *_) = actual = function(arrays)
        program = function.lower(arrays).compile().as_text()
    assert_close(actual, expected)
    assert set(re.findall(r"(all-[a-z-]+|collective-permute)\(", program)) == traffic
    assert all(x.sharding.is_equivalent_to(arrays[0].sharding, 3) for x in (out, gradients[0]))


def test_a_dimension_that_is_not_independent_is_gathered(place, library):
    mesh = jax.make_mesh((2,), ("a",), (AxisType.Auto,), devices=jax.devices("cpu")[:2])
    x, weight = place.random(2, 3, 4), np.float32([1, 2, 3])
    sharded = jax.device_put(x, NamedSharding(mesh, P(None, None, "a")))
    assert_close(library.affine(sharded, weight, want_last=True), affine(x, weight, want_last=True))


def test_a_device_only_call_joins_a_command_buffer(place, tmp_path):
    if not place.on_gpu:
        pytest.skip("needs a GPU")

    def chain(x, weight):
        for _ in range(8):
            x = place.ops.rms_norm(x, weight)[0]
        return x

    x, weight = place.random(3, 8), place.random(8)
    options = {"xla_dump_to": str(tmp_path), "xla_gpu_graph_min_graph_size": 2}
    compiled = jax.jit(chain).lower(x, weight).compile(options)
    for scale in 1, 2, 3:
        assert_close(compiled(x + scale, weight), chain(x + scale, weight))
    thunks = "".join(path.read_text() for path in tmp_path.glob("*thunk_sequence*"))
    assert ("kCommandBuffer" in thunks) == (place.ops.__name__ == "device_only_ops"), thunks
