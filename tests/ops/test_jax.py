"""Ops under JAX's transformations."""

import jax
import jax_states
import numpy as np
import pytest
from numpy.testing import assert_allclose

FRAMEWORKS = ["jax"]


def reference(x, weight):
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 0.5) * weight


def test_jit_and_grad(place):
    def loss(function):
        return lambda x, weight: (function(x * 2, weight) ** 3).sum()

    inputs = place.random(2, 35, 8, dtype="float64"), place.random(8, dtype="float64")
    expected = jax.value_and_grad(loss(reference), (0, 1))(*inputs)
    own = jax.value_and_grad(loss(lambda *each: place.ops.rms_norm(*each, eps=0.5)[0]), (0, 1))
    for function in own, jax.jit(own):
        jax.tree.map(lambda a, b: assert_allclose(a, b, 1e-9, 1e-9), function(*inputs), expected)


def test_vmap(place):
    x, weights = place.random(3, 2, 8), place.random(3, 8)
    out, _ = jax.vmap(lambda *each: place.ops.rms_norm(*each, eps=0.5))(x, weights)
    assert_allclose(out, reference(x, weights[:, None]), rtol=1e-5)


def test_a_mutable_tensor_in_a_loop(place):
    x = place.random(3, 2)
    counts = jax.jit(
        lambda start: jax.lax.fori_loop(0, 4, lambda _, c: place.ops.mirror(x, None, c)[2], start)
    )(place(np.int32([0, 1])))
    assert counts.tolist() == [12, 13]


def test_errors_come_while_tracing(place):
    ops, x, weight = place.ops, place.random(2, 8), place.random(8)
    with pytest.raises(ops.MissingKernel, match="width=9"):
        jax.jit(ops.rms_norm)(place.random(2, 9), place.random(9))
    with pytest.raises(ValueError, match="weight has shape"):
        jax.jit(ops.rms_norm)(x, x)
    with pytest.raises(TypeError, match=r"eps is a .*Tracer; expected a Python float"):
        jax.jit(ops.rms_norm)(x, weight, 0.5)
    with pytest.raises(NotImplementedError, match="no gradient for offset"):
        jax.grad(lambda offset: ops.rms_norm(x, weight, 0.5, offset)[0].sum())(np.float32(1))
    with pytest.raises(ValueError, match="cannot be differentiated"):
        jax.grad(lambda x: ops.mirror(x)[0].sum())(x)


def test_every_state_of_an_array(place):
    if place.on_gpu:
        pytest.skip("needs two devices, and so runs on the CPU")
    refused = jax_states.refused(
        lambda x, weight: place.ops.rms_norm(x, weight, 0.5)[0],
        reference,
        lambda: {"x": place.random(2, 3, 8) + 0, "weight": place.random(8) + 0},
        1e-4,
    )
    assert refused == {"masked", "deleted"}


def test_the_sign_of_a_zero_is_kept(place):
    x = place(np.float32([[1]]))
    assert [np.signbit(place.ops.mirror(x, limit=z)[0]).item() for z in (0.0, -0.0)] == [
        False,
        True,
    ]
