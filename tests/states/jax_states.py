"""The states and the ways of JAX, for states.py. The first input has a batch of two."""

import jax
import jax.numpy as jnp
import numpy as np
import states
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P


def _deleted(x):
    x = x + 0
    x.delete()
    return x


STATES = {
    "numpy": np.asarray,
    "masked": lambda x: states.NUMPY_STATES["masked"](np.asarray(x)),
    "deleted": _deleted,
}


def _gradients(function, inputs, wrap=lambda loss: loss):
    """A weight comes after the function, since its gradient sums over the whole batch."""

    def loss(weight, inputs):
        return jnp.sin(weight * function(**inputs).astype("float32")).sum((*range(1, rank),))

    rank = next(iter(inputs.values())).ndim
    return jax.value_and_grad(lambda *each: wrap(loss)(*each).sum(), (0, 1))(
        jnp.float32(0.5), inputs
    )


def _sharded(kind, manual, outer):
    def way(function, inputs):
        mesh = jax.make_mesh((2,), ("batch",), (kind,), devices=jax.devices("cpu")[:2])
        rank = next(iter(inputs.values())).ndim
        specs = {name: P("batch") if x.ndim == rank else P() for name, x in inputs.items()}
        placed = {
            name: jax.device_put(inputs[name], NamedSharding(mesh, specs[name])) for name in specs
        }

        def wrap(loss):
            return (
                jax.shard_map(loss, in_specs=(P(), specs), out_specs=P("batch")) if manual else loss
            )

        with jax.set_mesh(mesh):
            return outer(lambda each: _gradients(function, each, wrap))(placed)

    return way


def _mapped(function, inputs):
    samples = {name: jnp.stack([x, x[::-1]], -1) for name, x in inputs.items()}
    return jax.vmap(lambda each: function(**each), -1)(samples)


def _on_each_device(function, inputs):
    samples = {name: np.stack([x, x[::-1]]) for name, x in inputs.items()}
    return jax.pmap(lambda each: _gradients(function, each), devices=jax.devices("cpu")[:2])(
        samples
    )


WAYS = states.PLAINLY | {
    "vmap": _mapped,
    "grad": _gradients,
    "remat": lambda function, inputs: _gradients(function, inputs, jax.checkpoint),
    "pmap": _on_each_device,
    "auto": _sharded(AxisType.Auto, False, jax.jit),
    "explicit": _sharded(AxisType.Explicit, False, jax.jit),
    "eagerly_explicit": _sharded(AxisType.Explicit, False, lambda f: f),
    "shard_map": _sharded(AxisType.Auto, True, jax.jit),
    "explicit_shard_map": _sharded(AxisType.Explicit, True, jax.jit),
}


def refused(function, reference, make_inputs, tolerance):
    """Checks the property on the CPU, and returns the states and the ways that raised."""

    def compare(actual, expected):
        for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
            assert jax.typeof(a) == jax.typeof(b)
            np.testing.assert_allclose(np.float32(a), np.float32(b), tolerance, tolerance)

    with jax.default_device(jax.devices("cpu")[0]):
        served = states.check(function, reference, make_inputs, STATES, WAYS, compare, mixed=2)
    return {*STATES, *WAYS} - served
