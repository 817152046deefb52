"""What other libraries import from flash-attn: its two passes, and bert_padding."""

import inspect

import pytest
from torch_reference import bounds, int32, random_qkv, torch

import flash_kernels
from flash_kernels import flash_attn_func, flash_attn_varlen_func, merge_attention_states

interface = pytest.importorskip("flash_kernels.flash_attn_interface")
padding = flash_kernels.bert_padding


def by_name(function, **given):
    """As ring attention calls it: with every argument of its signature, and None for the rest."""
    parameters = inspect.signature(function).parameters.values()
    defaults = {p.name: None if p.default is p.empty else p.default for p in parameters}
    unset = {"dropout_p": 0, "window_size_left": -1, "window_size_right": -1, "softcap": 0.0}
    return function(**defaults | unset | given)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=5e-3, rtol=5e-3)


@pytest.mark.parametrize("packed", [False, True])
def test_the_last_device_of_a_ring_agrees_with_one_call(device, packed):
    """It has the last queries, and meets the keys in three blocks, of which one is causal."""
    q, k, v = leaves = [x.requires_grad_() for x in random_qkv(device, 2, 70, 210)]
    expected = flash_attn_func(q, k, v, causal=True)
    dout = torch.randn_like(expected)
    gradients = torch.autograd.grad(expected, leaves, dout)

    forward, backward, packing = interface._flash_attn_forward, interface._flash_attn_backward, {}
    if packed:
        forward = interface._flash_attn_varlen_forward
        backward = interface._flash_attn_varlen_backward
        packing = {f"cu_seqlens_{x}": int32([0, 70, 140], device) for x in "qk"}
        packing |= {"max_seqlen_q": 70, "max_seqlen_k": 70}

    def own(x):
        return x.detach().flatten(0, 1) if packed else x.detach()

    blocks = [
        {"q": own(q), "k": own(keys), "v": own(values), "causal": n == 2, **packing}
        for n, (keys, values) in enumerate(zip(k.chunk(3, 1), v.chunk(3, 1), strict=True))
    ]
    out, lse = by_name(forward, **blocks[0])[:2]
    for block in blocks[1:]:
        out, lse = merge_attention_states(out, lse, *by_name(forward, **block)[:2])
    assert_close(out, own(expected))

    dq = 0
    for n, block in enumerate(blocks):
        given = {f"d{x}": torch.full_like(block[x], torch.nan) for x in "qkv"}
        if n == 1:  # The kernels cannot write this one themselves.
            given["dk"] = torch.stack([given["dk"]] * 2, -1)[..., 0]
        by_name(backward, dout=own(dout), out=out, softmax_lse=lse, **block, **given)
        assert_close([given["dk"], given["dv"]], [own(x.chunk(3, 1)[n]) for x in gradients[1:]])
        dq += given["dq"]
    assert_close(dq, own(gradients[0]))


def test_the_backward_pass_drops_what_the_forward_pass_did(device):
    leaves = [x.requires_grad_() for x in random_qkv(device, 2, 40, 50)]
    inputs = dict(zip("qkv", leaves, strict=True)) | {"dropout_p": 0.4}
    torch.manual_seed(1)
    expected = flash_attn_func(**inputs)
    torch.manual_seed(1)
    out, lse, weights, state = by_name(interface._flash_attn_forward, **inputs)
    assert torch.equal(out, expected) and not out.requires_grad and weights.numel() == 0

    given = {f"d{x}": torch.empty_like(inputs[x]) for x in "qkv"}
    saved = inputs | given | {"dout": out, "out": out, "softmax_lse": lse}
    by_name(interface._flash_attn_backward, **saved, rng_state=state)
    assert_close(tuple(given.values()), torch.autograd.grad(expected, leaves, out))
    with pytest.raises(ValueError, match="rng_state is None"):
        by_name(interface._flash_attn_backward, **saved)


def test_unpadding_and_padding(device):
    q, k, v = (x.requires_grad_() for x in random_qkv(device, 3, 9, 9))
    lengths = int32([9, 0, 4], device)
    mask = (torch.arange(9, device=device) < lengths[:, None]).long()
    rows, indices, starts, longest, used = padding.unpad_input(q, mask)
    assert (starts.tolist(), starts.dtype, longest) == (bounds([9, 0, 4]), torch.int32, 9)
    assert torch.equal(used, lengths)
    others = (padding.index_first_axis(x.flatten(0, 1), indices) for x in (k, v))
    out = flash_attn_varlen_func(rows, *others, starts, starts, longest, longest)
    results = (
        padding.pad_input(out, indices, 3, 9),
        flash_attn_func(q, k, v, seqused_q=used, seqused_k=used),
    )
    assert_close(*([x, *torch.autograd.grad(x.sum(), (q, k, v))] for x in results))

    *_, starts, longest, used = padding.unpad_input(q, mask, 1 - mask)
    assert (starts.tolist(), used.tolist()) == ([0, 9, 18, 27], [9, 0, 4])
    with pytest.raises(ValueError, match=r"the mask has shape \(3, 8\); expected \(3, 9\)"):
        padding.unpad_input(q, mask[:, 1:])


def test_several_sequences_in_a_row():
    lengths = torch.tensor([[1, 2, 0, 0], [4, 0, 0, 0]])
    rows, _, starts, longest = padding.unpad_input_for_concatenated_sequences(
        torch.arange(8).view(2, 4, 1), lengths
    )
    assert (rows[:, 0].tolist(), starts.tolist(), longest) == (
        [0, 1, 2, 4, 5, 6, 7],
        [0, 1, 3, 7],
        4,
    )
