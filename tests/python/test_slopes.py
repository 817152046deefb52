"""The gradient of alibi_slopes against plain PyTorch."""

from functools import partial

import pytest
from torch_checks import OPTIONS, with_tensors
from torch_reference import (
    assert_accurate,
    attention,
    bounds,
    gradients,
    int32,
    random_qkv,
    slow_above_64,
    torch,
    varlen_attention,
)

from flash_kernels import flash_attn_func, flash_attn_varlen_func


def check(ours, reference, inputs, slopes):
    def run(function, inputs):
        def with_slopes(q, k, v, slopes):
            return function(q, k, v, alibi_slopes=slopes)

        return gradients(with_slopes, [*inputs, slopes], dout.to(inputs[0].dtype))

    dout = torch.randn_like(inputs[0])
    exact = run(reference, [x.float() for x in inputs])
    results = run(partial(ours, return_attn_probs=True), inputs), exact, run(reference, inputs)
    for name, *each in zip(["dq", "dk", "dv", "dslopes"], *results, strict=True):
        assert_accurate(name, *each, factor=3, floor=2e-3 * each[1].abs().max().item())


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("option", ["alibi", "all"])
@pytest.mark.parametrize("head_dim", slow_above_64([64, 128, 256]))
def test_dense(device, head_dim, option, deterministic):
    inputs = random_qkv(device, 2, 170, 300, head_dim=head_dim)
    options = with_tensors(OPTIONS[option], 2, 4, device)
    slopes = options.pop("alibi_slopes")
    ours = partial(flash_attn_func, deterministic=deterministic, **options)
    check(ours, partial(attention, **options), inputs, slopes)


def test_packed(device):
    lengths = [130, 0, 7, 60], [200, 5, 0, 33]
    inputs = [x[0] for x in random_qkv(device, 1, *map(sum, lengths))]
    packing = [int32(bounds(each), device) for each in lengths]
    check(
        lambda *xs, **options: flash_attn_varlen_func(*xs, *packing, 130, 200, **options),
        lambda *xs, **options: varlen_attention(*xs, *lengths, **options),
        inputs,
        0.1 * torch.rand(4, 4, device=device),
    )


def test_only_the_slopes_require_it_and_it_can_be_deterministic(device):
    q, k, v = random_qkv(device, 2, 300, 400)
    slopes = torch.rand(4, device=device, requires_grad=True)
    runs = [flash_attn_func(q, k, v, alibi_slopes=slopes, deterministic=True) for _ in range(3)]
    first, *others = (torch.autograd.grad(out, slopes, q)[0] for out in runs)
    assert first.all() and all(torch.equal(first, other) for other in others)
