"""The places where ops run: a framework, and a kind of point."""

import importlib
import os

import numpy as np
import pytest

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")


def pytest_configure(config):
    for name in "numpy", "torch", "jax", "gpu":
        config.addinivalue_line("markers", f"{name}: needs it")


class Place:
    """`ops` is the module. Calling this turns NumPy arrays into its tensors."""

    def __init__(self, framework, kind):
        self.framework = framework
        self.on_gpu = kind != "host"
        self.ops = importlib.import_module(f"{kind}_ops")

    def __call__(self, array):
        if self.framework == "torch":
            return importlib.import_module("torch").tensor(array, device=self.device)
        if self.framework == "jax":
            jax = importlib.import_module("jax")
            jax.config.update("jax_enable_x64", True)
            return jax.device_put(array, jax.devices(self.device)[0])
        return array.copy()

    @property
    def device(self):
        return "cuda" if self.on_gpu else "cpu"

    def random(self, *shape, dtype="float32"):
        return self(np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype))

    def fetch(self, tensor):
        return np.asarray(tensor.detach().cpu() if self.framework == "torch" else tensor)


def places(*frameworks):
    return [
        pytest.param(
            (framework, kind),
            id=f"{framework}-{kind}",
            marks=[getattr(pytest.mark, framework)] + [pytest.mark.gpu] * (kind != "host"),
        )
        for framework in frameworks
        for kind in (["host"] if framework == "numpy" else ["host", "cuda", "device_only"])
    ]


def pytest_generate_tests(metafunc):
    if "place" in metafunc.fixturenames:
        frameworks = getattr(metafunc.module, "FRAMEWORKS", ["numpy", "torch", "jax"])
        metafunc.parametrize("place", places(*frameworks), indirect=True)


@pytest.fixture
def place(request):
    return Place(*request.param)


@pytest.fixture
def library(place):
    """The ops that use what existing libraries need. They are for the host."""
    if place.on_gpu:
        pytest.skip("these ops are for the host")
    return importlib.import_module("library_ops")
