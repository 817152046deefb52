"""The states and the ways of torch, for states.py."""

import warnings

import states
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch.utils.checkpoint import checkpoint


class Marked(torch.Tensor):
    pass


class Doubled(torch.Tensor):
    """Holds half of its values, and has no memory of its own."""

    @staticmethod
    def __new__(cls, x):
        wrapper = torch.Tensor._make_wrapper_subclass(cls, x.shape, dtype=x.dtype, device=x.device)
        wrapper.halves = x.double() / 2
        return wrapper

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, function, types, args, kwargs=None):
        args, kwargs = tree_map_only(cls, lambda x: (x.halves * 2).to(x.dtype), (args, kwargs))
        return function(*args, **kwargs or {})


class Stubborn(Doubled):
    """Knows only torch's own ops."""

    @classmethod
    def __torch_dispatch__(cls, function, types, args, kwargs=None):
        if function.namespace != "aten":
            return NotImplemented
        return super().__torch_dispatch__(function, types, args, kwargs)


def _shrunk(fraction):
    def state(x):
        x = torch.stack([x, x])[1]
        x.untyped_storage().resize_(int(fraction * x.untyped_storage().nbytes()))
        return x

    return state


def _inference(x):
    with torch.inference_mode():
        return x.clone()


def _escaped(x):
    kept = []
    torch.func.grad(lambda y: kept.append(y) or y.sum())(x)
    return kept[0]


STATES = {
    "offset": lambda x: torch.stack([x, x])[1],
    "misaligned": lambda x: torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape),
    "strided": lambda x: torch.stack([x, x], -1)[..., 1],
    "permuted": lambda x: x.transpose(0, -1).contiguous().transpose(0, -1),
    "negated": lambda x: torch._neg_view(-x),
    "imaginary": lambda x: torch.complex(x, -x).conj().imag,
    "parameter": lambda x: torch.nn.Parameter(x, requires_grad=False),
    "inference": _inference,
    "escaped": _escaped,
    "subclass": lambda x: x.as_subclass(Marked),
    "wrapper": Doubled,
    "stubborn": Stubborn,
    "freed": _shrunk(0),
    "shrunk": _shrunk(0.75),
    "sparse": torch.Tensor.to_sparse,
    "compressed": torch.Tensor.to_sparse_csr,
    "nested": lambda x: torch.nested.nested_tensor(list(x)),
    "jagged": lambda x: torch.nested.nested_tensor(list(x), layout=torch.jagged),
    "quantized": lambda x: torch.quantize_per_tensor(x.float(), 0.1, 0, torch.qint8),
    "mkldnn": torch.Tensor.to_mkldnn,
    "meta": lambda x: x.to("meta"),
    "numpy": lambda x: x.cpu().numpy(),
}


class _Functions(TorchFunctionMode):
    def __torch_function__(self, function, types, args, kwargs=None):
        return function(*args, **kwargs or {})


class _Dispatches(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args, kwargs=None):
        return function(*args, **kwargs or {})


def _within(context):
    def way(function, inputs):
        with context():
            return function(**inputs)

    return way


def _on_floats(transform):
    """`transform` takes a function of the floating inputs, by position, and then those."""

    def way(function, inputs):
        floats = {name: x for name, x in inputs.items() if x.is_floating_point()}
        return transform(
            lambda *xs: function(**inputs | dict(zip(floats, xs, strict=True))), *floats.values()
        )

    return way


def _mapped(function, inputs):
    samples = {name: torch.stack([x, x.flip(0)], -1) for name, x in inputs.items()}
    return torch.vmap(lambda each: function(**each), -1)(samples)


def _backward(gradient, call=lambda f, *xs: f(*xs)):
    def transform(f, *xs):
        leaves = [x.detach().requires_grad_() for x in xs]
        out = call(f, *leaves)
        found = torch.autograd.grad(out, leaves, gradient(out.detach()))
        return [x + 0 for x in found]

    return _on_floats(transform)


def _gradients(f):
    return lambda *xs: torch.func.grad(lambda ys: f(*ys).float().sin().sum())(xs)


def _dual(f, *xs):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(*xs[:-1], forward_ad.make_dual(xs[-1], xs[-1]))).tangent


def _jvp(f, *xs):
    return torch.func.jvp(f, xs, xs)


def _traced(trace):
    return _on_floats(lambda f, *xs: trace(f, [torch.rand_like(x) for x in xs])(*xs))


WAYS = states.PLAINLY | {
    "no_grad": _within(torch.no_grad),
    "inference_mode": _within(torch.inference_mode),
    "default_device": _within(lambda: torch.device("meta")),
    "function_mode": _within(_Functions),
    "dispatch_mode": _within(_Dispatches),
    "dual_level": _within(forward_ad.dual_level),
    "vmap": _mapped,
    "functionalize": _on_floats(lambda f, *xs: torch.func.functionalize(f)(*xs)),
    "make_fx": _traced(lambda f, xs: make_fx(f)(*xs)),
    "backward": _backward(torch.sin),
    "checkpoint": _backward(torch.sin, lambda *each: checkpoint(*each, use_reentrant=False)),
    "negated_gradient": _backward(torch._neg_view),
    "expanded_gradient": _backward(lambda out: out.new_ones(()).expand_as(out)),
    "zero_gradient": _backward(torch.ones_like, lambda f, *xs: f(*xs).sgn()),
    "grad": _on_floats(lambda f, *xs: _gradients(f)(*xs)),
    "vmap_of_grad": _on_floats(lambda f, *xs: torch.vmap(_gradients(f))(*(x[None] for x in xs))),
    "dual": _on_floats(_dual),
    "jvp": _on_floats(_jvp),
    "jvp_of_vmap": _on_floats(lambda f, *xs: _jvp(torch.vmap(f), *(x[None] for x in xs))),
    "jvp_of_grad": _on_floats(lambda f, *xs: _jvp(_gradients(f), *xs)),
}

FORWARD_MODE = {"dual", "jvp", "jvp_of_vmap", "jvp_of_grad"}

# No kernel can read these, or the way to run one is not theirs to take.
UNREADABLE = {"freed", "shrunk", "sparse", "compressed", "nested", "jagged", "quantized"}
UNREADABLE |= {"mkldnn", "meta", "numpy", "stubborn"}


def refused(function, reference, make_inputs, tolerance, without=()):
    """Checks the property, and returns the states and the ways that raised."""

    def compare(actual, expected):
        actual = tree_map_only(Marked, lambda x: x.as_subclass(torch.Tensor), actual)
        torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)

    own_states, ways = ({k: v for k, v in x.items() if k not in without} for x in (STATES, WAYS))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Several of the states are prototypes, or deprecated.
        served = states.check(function, reference, make_inputs, own_states, ways, compare)
    return {*own_states, *ways} - served
