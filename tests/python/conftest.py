"""Fixtures that run a test on each back end in turn."""

import pytest

GPU_BACKENDS = ["hopper", "portable"]


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "hopper_may_decline: in the Hopper turn, lets the chain fall back to portable"
    )
    config.addinivalue_line("markers", "gpu: needs torch and a CUDA device")
    config.addinivalue_line("markers", "slow: takes long on the CPU, so it runs with the GPU tests")
    config.addinivalue_line("markers", "torch: needs torch, in a file that otherwise does not")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"gpu", "cuda"} & set(item.fixturenames):
            item.add_marker("gpu")


@pytest.fixture
def gpu(monkeypatch):
    """A CUDA device, with the choice of back end left to the library."""
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    monkeypatch.delenv("FLASH_KERNELS_BACKEND", raising=False)
    torch.manual_seed(0)
    return "cuda"


@pytest.fixture
def hopper_gpu(gpu):
    if pytest.importorskip("torch").cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper card")
    return gpu


def hopper_may_decline(test):
    """It also declines small pages, and has no points for 8-bit keys of 512."""
    params = test.callspec.params
    return (
        params.get("page_size", 16) % 8
        or params.get("head_dim") == 512
        or test.get_closest_marker("hopper_may_decline")
    )


def force_backend(request, monkeypatch):
    hopper = request.param == "hopper"
    device = request.getfixturevalue("hopper_gpu" if hopper else "gpu")
    if not (hopper and hopper_may_decline(request.node)):
        monkeypatch.setenv("FLASH_KERNELS_BACKEND", request.param)
    return device


@pytest.fixture(params=GPU_BACKENDS)
def cuda(request, monkeypatch):
    """A CUDA device, with each back end forced in turn."""
    return force_backend(request, monkeypatch)


@pytest.fixture(params=["cpu", *(pytest.param(x, marks=pytest.mark.gpu) for x in GPU_BACKENDS)])
def device(request, monkeypatch):
    """The host family, and then each GPU back end."""
    if request.param != "cpu":
        return force_backend(request, monkeypatch)
    pytest.importorskip("torch").manual_seed(0)
    return "cpu"
