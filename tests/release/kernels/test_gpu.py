"""The released environment variables, streams and graphs, on a GPU."""

import pytest
from expected import assert_close, padded

from flash_kernels import dequantize_fp4, flash_attn_func, flash_attn_with_kvcache, quantize_fp4

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def random(*shape):
    torch.manual_seed(0)
    return torch.randn(*shape, 128, dtype=torch.float16, device="cuda")


def array(tensor):
    return tensor.detach().double().cpu().numpy()


def kernels_of_a_step():
    """Checks a forward pass, runs its backward pass, and returns the names of their kernels."""
    q, k, v = random(3, 2, 300, 4)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        out = flash_attn_func(q.requires_grad_(), k, v, causal=True)
        out.sum().backward()
        torch.cuda.synchronize()
    assert_close(array(out), padded(array(q), array(k), array(v), causal=True)[0])
    return {event.name for event in profile.events() if "flash" in event.name}


@pytest.fixture
def on_hopper():
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper card")


def test_the_variables_choose_other_kernels(on_hopper, monkeypatch):
    monkeypatch.setenv("FLASH_KERNELS_BACKEND", "hopper")
    hopper = kernels_of_a_step()
    monkeypatch.setenv("FLASH_KERNELS_BACKEND", "portable")
    portable = kernels_of_a_step()
    monkeypatch.setenv("FLASH_KERNELS_PORTABLE_TILES", "1")
    assert hopper != portable != kernels_of_a_step()


def test_an_unknown_back_end_is_refused(monkeypatch):
    monkeypatch.setenv("FLASH_KERNELS_BACKEND", "none")
    with pytest.raises(ValueError, match="FLASH_KERNELS_BACKEND"):
        flash_attn_func(*random(3, 1, 5, 2))


def test_every_module_is_captured_in_a_graph():
    q, k, v = random(3, 1, 16, 2)
    table = torch.zeros(1, 1, dtype=torch.int32, device="cuda")

    def calls():
        return (
            flash_attn_func(q, k, v),
            flash_attn_with_kvcache(q, k, v),
            flash_attn_with_kvcache(q, k, v, block_table=table),
            dequantize_fp4(quantize_fp4(v[0, 0], "mxfp4")),
        )

    calls()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        *outs, rounded = calls()
    v.copy_(v.sign() * 3)
    graph.replay()
    for out in outs:
        assert_close(array(out), padded(array(q), array(k), array(v))[0])
    assert (rounded == v[0, 0]).all()
