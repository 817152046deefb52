"""Sinks, descales, `out`, merged states and batch invariance."""

import math
from functools import partial

import pytest
from paged_checks import FP8, PagedCache
from torch_reference import (
    DTYPES,
    assert_forward,
    assert_matches,
    attention,
    bounds,
    gradients,
    int32,
    random_qkv,
    torch,
)

from flash_kernels import (
    flash_attn_func,
    flash_attn_varlen_func,
    flash_attn_with_kvcache,
    merge_attention_states,
)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("shape", [(4,), (3, 4)], ids=str)
def test_the_gradient_of_sinks(device, shape, compiled):
    """The first queries see no key, so a sink is all that they have."""
    inputs = random_qkv(device, 3, 150, 130)
    sinks = 3 * torch.randn(shape, device=device)
    dout, dlse = torch.randn_like(inputs[0]), torch.randn(3, 4, 150, device=device)

    def ours(sinks):
        return flash_attn_func(*inputs, causal=True, sinks=sinks, return_attn_probs=True)[:2]

    def exact(sinks):
        return attention(*(x.float() for x in inputs), causal=True, sinks=sinks)

    if compiled:
        ours = torch.compile(ours, fullgraph=True, backend="aot_eager")
    leaf = sinks.requires_grad_()
    expected = torch.autograd.grad(exact(leaf), leaf, (dout.float(), dlse))
    actual = torch.autograd.grad(ours(leaf), leaf, (dout, dlse))
    torch.testing.assert_close(actual, expected, atol=1e-2, rtol=2e-3)


@pytest.mark.parametrize("num_splits", [1, 3])
@pytest.mark.parametrize("queries", [2, 200])
def test_extreme_sinks(device, queries, num_splits):
    q, k, v = random_qkv(device, 1, queries, 300)
    attend = partial(
        flash_attn_with_kvcache, q, k, v, num_splits=num_splits, return_softmax_lse=True
    )
    out, lse = attend(sinks=torch.tensor([-math.inf, -1e30, 1e30, 500], device=device))
    assert torch.equal(out[:, :, :2], attend()[0][:, :, :2])
    assert not out[:, :, 2:].any()
    torch.testing.assert_close(lse[0, 2:, 0].cpu(), torch.tensor([1e30, 500]))


@pytest.mark.parametrize("options", [{"causal": True}, {"softcap": 3.0}], ids=str)
@pytest.mark.parametrize("kind", ["dense", "packed", "cache", "pages"])
@pytest.mark.parametrize("queries", [2, 150])
@pytest.mark.parametrize("kv", [None, "e4m3"])
def test_descales_for_each_sequence(device, kv, queries, kind, options):
    # With many heads, an 8-bit cache is widened first.
    heads = 4 if device == "cpu" or "softcap" in options else 32
    q, k, v = random_qkv(device, 3, queries, 160, heads)
    k, v = (x.to(FP8.get(kv, x.dtype)) for x in (k, v))
    # Powers of two, so that the reference can hold the same numbers in 16 bits.
    factors = torch.tensor([[0.5, -1], [2, 0], [0.25, 1]], device=device)
    descales = {
        "q_descale": factors.flip(0).abs(),
        "k_descale": factors,
        "v_descale": factors.flip(1),
    }
    if kind == "dense":
        out, lse, _ = flash_attn_func(q, k, v, return_attn_probs=True, **descales, **options)
    elif kind == "packed":
        packing = *(int32(bounds([x] * 3), device) for x in (queries, 160)), queries, 160
        out, lse, _ = flash_attn_varlen_func(
            *(x.flatten(0, 1) for x in (q, k, v)),
            *packing,
            return_attn_probs=True,
            **descales,
            **options,
        )
        out, lse = out.view_as(q), lse.unflatten(1, (3, -1)).transpose(0, 1)
    else:
        table = int32(range(30), device).view(3, 10) if kind == "pages" else None
        caches = [x.view(30, 16, 2, 64) if kind == "pages" else x for x in (k, v)]
        out, lse = flash_attn_with_kvcache(
            q, *caches, block_table=table, return_softmax_lse=True, **descales, **options
        )
    scaled = [
        (x.float() * factor.repeat_interleave(x.shape[2] // 2, 1)[:, None, :, None]).to(q.dtype)
        for x, factor in zip((q, k, v), descales.values(), strict=True)
    ]
    assert_forward(out, lse, partial(attention, **options), scaled)


@pytest.mark.parametrize("kv", FP8)
def test_appending_to_an_8_bit_cache_without_pages(device, kv):
    q, k, v = random_qkv(device, 2, 3, 3)
    caches = [torch.full((3, 9, 2, 64), math.nan, device=device).to(FP8[kv]) for _ in range(2)]
    factors = torch.tensor([[0.5, 2], [0.25, 1]], device=device)
    out, lse = flash_attn_with_kvcache(
        *(q, *caches, k, v),
        cache_seqlens=4,
        cache_batch_idx=int32([2, 0], device),
        cache_leftpad=int32([4, 4], device),
        k_descale=factors,
        v_descale=factors,
        return_softmax_lse=True,
    )
    factors = factors[:, None, :, None]
    stored = [x.float()[[2, 0], 4:7] for x in caches]
    for new, rows in zip((k, v), stored, strict=True):
        assert torch.equal((new / factors).to(FP8[kv]).float(), rows)
    assert_forward(out, lse, attention, [q, *((x * factors).half() for x in stored)])


BUFFERS = {
    "new": lambda q: torch.empty_like(q),
    "heads_first": lambda q: torch.empty_like(q.transpose(1, 2).contiguous()).transpose(1, 2),
    "misaligned": lambda q: torch.cat([q, q], 3)[..., 4:68],
    "the_queries": lambda q: q,
}


@pytest.mark.parametrize("buffer", BUFFERS)
@pytest.mark.parametrize("function", [flash_attn_func, flash_attn_with_kvcache])
def test_out(device, function, buffer):
    q, k, v = random_qkv(device, 2, 70, 90)
    expected, out = function(q, k, v), BUFFERS[buffer](q)
    assert function(q, k, v, out=out) is out
    assert torch.equal(out, expected)


@pytest.mark.parametrize("compiled", [False, True])
def test_out_with_gradients(device, compiled):
    def into_buffer(q, k, v):
        out = torch.empty_like(q)
        flash_attn_func(q, k, v, deterministic=True, out=out)
        return [out]

    if compiled:
        into_buffer = torch.compile(into_buffer, fullgraph=True, backend="aot_eager")
    inputs = random_qkv(device, 1, 20, 30)
    expected = gradients(
        lambda *qkv: [flash_attn_func(*qkv, deterministic=True)], inputs, inputs[0]
    )
    assert all(map(torch.equal, gradients(into_buffer, inputs, inputs[0]), expected))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_merged_states_are_attention_to_all_the_keys(device, dtype, packed):
    """The first queries see none of the later keys."""

    def ours(q, k, v):
        states = [
            flash_attn_func(q, k[:, part], v[:, part], causal=causal, return_attn_probs=True)[:2]
            for part, causal in ((slice(60), False), (slice(60, None), True))
        ]
        if not packed:
            return merge_attention_states(*states[0], *states[1])
        out, lse = merge_attention_states(*(x[0] for state in states for x in state))
        return out[None], lse[None]

    def reference(q, k, v):
        early, late = (
            attention(q[:, :20], k[:, :60], v[:, :60]),
            attention(q[:, 20:], k, v, causal=True),
        )
        return torch.cat([early[0], late[0]], 1), torch.cat([early[1], late[1]], 2)

    assert_matches(ours, reference, random_qkv(device, 1 if packed else 2, 70, 110, dtype=dtype))


def test_a_state_without_keys_is_left_out(device):
    out = random_qkv(device, 1, 3, 0, 1, 1)[0]
    lse = torch.tensor([[[2, 1e4, -math.inf]]], device=device)
    none = torch.tensor([[[-math.inf, math.inf, -math.inf]]], device=device)
    merged, merged_lse = merge_attention_states(torch.full_like(out, math.nan), none, out, lse)
    assert torch.equal(merged[:, :2], out[:, :2]) and not merged[:, 2].any()
    assert torch.equal(merged_lse, lse)


KEYS = [9000, 3, 1500, 40000, 2049, *[700] * 150]


@pytest.mark.parametrize("head_dim", [128, 576])
@pytest.mark.parametrize("kind", ["cache", "pages", "e4m3"])
@pytest.mark.parametrize("options", [{}, {"window_size": (5000, 0)}], ids=str)
@pytest.mark.hopper_may_decline
def test_decoding_is_batch_invariant(cuda, kind, head_dim, options):
    shape = {"heads": 8, "kv_heads": 1, "head_dim": head_dim, "dtype": torch.bfloat16}
    q = random_qkv(cuda, len(KEYS), 2, 0, **shape)[0]
    k, v = random_qkv(cuda, 1, 0, 40960, **shape)[1:]
    if kind == "e4m3":
        k = k.to(FP8[kind])
        v = k[..., :512] if head_dim > 512 else v.to(k.dtype)

    def attend(chosen):
        lengths = int32(KEYS, cuda)[chosen]
        pages = -(-max(KEYS[chosen]) // 64)
        if kind == "pages":
            caches = [x[0].unflatten(0, (-1, 64)) for x in (k, v)]
            rest = {"block_table": int32(range(pages), cuda).expand(len(lengths), -1)}
        else:
            caches = [x[:, : 64 * pages] for x in (k, v)]
            rest = {"cache_batch_idx": torch.zeros_like(lengths)}
        rest |= {"batch_invariant": True, "return_softmax_lse": True, **options}
        return flash_attn_with_kvcache(q[chosen], *caches, cache_seqlens=lengths, **rest)

    together = attend(slice(None))
    for chosen in *(slice(i, i + 1) for i in range(5)), slice(1, 3), slice(140, None):
        assert all(torch.equal(a, b[chosen]) for a, b in zip(attend(chosen), together, strict=True))
    inputs = [q[:1], *(x[:, :9000].to(q.dtype) for x in (k, v))]
    assert_forward(together[0][:1], together[1][:1], partial(attention, **options), inputs)


@pytest.mark.parametrize("head_dim", [32, 64, 128, 256])
@pytest.mark.parametrize("paged", [False, True])
@pytest.mark.parametrize("backend", ["", "portable"])
def test_packed_sequences_are_batch_invariant(gpu, monkeypatch, backend, paged, head_dim):
    monkeypatch.setenv("FLASH_KERNELS_BACKEND", backend)
    q_lengths, k_lengths = [1, 60, 150, 5, 3000, 700], [5000, 60, 2000, 9, 9000, 700]
    cache = PagedCache(gpu, k_lengths, head_dim=head_dim)
    q = random_qkv(gpu, 1, sum(q_lengths), 0, head_dim=head_dim)[0][0].split(q_lengths)
    k, v = (x.split(k_lengths) for x in cache.packed(k_lengths))

    def attend(chosen):
        lengths = q_lengths[chosen], k_lengths[chosen]
        return flash_attn_varlen_func(
            torch.cat(q[chosen]),
            *(cache.caches if paged else [torch.cat(x[chosen]) for x in (k, v)]),
            *(int32(bounds(each), gpu) for each in lengths),
            *map(max, lengths),
            causal=True,
            block_table=cache.table[chosen] if paged else None,
            batch_invariant=True,
        )

    for index, expected in enumerate(attend(slice(None)).split(q_lengths)):
        assert torch.equal(attend(slice(index, index + 1)), expected)
        if not paged:
            inputs = (x[index][None] for x in (q, k, v))
            assert torch.equal(
                flash_attn_func(*inputs, causal=True, batch_invariant=True)[0], expected
            )
