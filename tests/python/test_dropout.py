"""Dropout. The reference drops the weights that `return_attn_probs` marks."""

import math
from functools import partial

import pytest
from torch.utils.checkpoint import checkpoint
from torch_checks import OPTIONS, with_tensors
from torch_reference import (
    DTYPES,
    HEAD_DIMS,
    assert_matches,
    attention,
    bounds,
    gradients,
    int32,
    random_qkv,
    torch,
    varlen_attention,
)

from flash_kernels import flash_attn_func, flash_attn_varlen_func

CHANCE = 0.3


def seeded(function):
    def run(*arguments, **options):
        torch.manual_seed(7)
        return function(*arguments, **options)

    return run


def factors(weights, queries, keys):
    return ~weights[..., :queries, :keys].signbit() / (1 - CHANCE)


def check_dropout(q, k, v, **options):
    options = with_tensors(options, q.shape[0], q.shape[2], q.device)
    ours = seeded(partial(flash_attn_func, dropout_p=CHANCE, return_attn_probs=True, **options))
    kept = factors(ours(q, k, v)[2], q.shape[1], k.shape[1])
    assert_matches(ours, partial(attention, dropout_factors=kept, **options), [q, k, v])


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("head_dim", HEAD_DIMS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_point(cuda, dtype, head_dim, causal):
    check_dropout(*random_qkv(cuda, 2, 315, 407, 4, 2, head_dim, dtype), causal=causal)


@pytest.mark.parametrize("widths", [(192, 128), (512, 512), (59, 59)], ids=str)
@pytest.mark.hopper_may_decline
def test_other_widths(cuda, widths):
    check_dropout(*random_qkv(cuda, 2, 215, 207, head_dim=widths[0], value_dim=widths[1]))


@pytest.mark.parametrize("lengths", [(200, 331), (3, 1100)], ids=str)
@pytest.mark.parametrize("option", ["plain", "window", "all"])
def test_options(device, option, lengths):
    check_dropout(*random_qkv(device, 2, *lengths, head_dim=32), **OPTIONS[option])


def test_packed_sequences(device):
    q_lengths, k_lengths = [130, 0, 17, 64], [77, 5, 200, 64]
    inputs = [x[0] for x in random_qkv(device, 1, sum(q_lengths), sum(k_lengths))]
    packing = int32(bounds(q_lengths), device), int32(bounds(k_lengths), device), 130, 200

    @seeded
    def ours(*qkv):
        return flash_attn_varlen_func(*qkv, *packing, CHANCE, causal=True, return_attn_probs=True)

    kept = list(map(factors, ours(*inputs)[2], q_lengths, k_lengths))
    lengths = {"q_lengths": q_lengths, "k_lengths": k_lengths}
    reference = partial(varlen_attention, **lengths, causal=True, dropout_factors=kept)
    assert_matches(ours, reference, inputs)


def test_the_weights_are_normalised_by_the_later_blocks(device):
    q, k, v = random_qkv(device, 1, 20, 150, 2, 2)
    weights = flash_attn_func(q, k, v, CHANCE, return_attn_probs=True)[2]
    logits = torch.einsum("bqhd,bkhd->bhqk", q.float(), k.float()) / 8
    expected = torch.zeros(1, 2, 128, 256, device=device)
    for key in 0, 64, 128:
        block = logits[..., key : key + 64] - logits[..., key:].amax(-1, keepdim=True)
        expected[..., :20, key : key + block.shape[-1]] = block.exp()
    torch.testing.assert_close(weights.abs().float(), expected, atol=1e-3, rtol=0)


def test_drops_are_independent(device):
    q, k, v = random_qkv(device, 2, 256, 256, 2, 2, 8)
    first, second = (
        flash_attn_func(q, k, v, CHANCE, return_attn_probs=True)[2].signbit().float() - CHANCE
        for _ in range(2)
    )
    five_sigma = 5 / math.sqrt(first.numel())
    assert abs(first.mean()) < five_sigma * math.sqrt(CHANCE * (1 - CHANCE))
    shifts = [(1, 0), (1, 1), *((step, dim) for step in (1, 2, 8, 16) for dim in (2, 3))]
    for other in second, first.transpose(2, 3).triu(1), *(first.roll(*shift) for shift in shifts):
        assert abs((first * other).mean()) < 2 * five_sigma * CHANCE * (1 - CHANCE)


def test_a_chance_of_one_drops_everything(device):
    inputs = random_qkv(device, 1, 70, 70)

    def run(*qkv):
        return [flash_attn_func(*qkv, 1.0)]

    results = *run(*inputs), *gradients(run, inputs, torch.randn_like(inputs[0]))
    assert not any(x.any() for x in results)


def dropped(q, k, v):
    return [flash_attn_func(q, k, v, CHANCE, deterministic=True)]


def assert_one_mask(function, device):
    """With values that are the identity, the output is the weights, and dv their transpose."""
    q, k, _ = random_qkv(device, 1, 64, 64, 1, 1)
    identity = torch.eye(64, dtype=q.dtype, device=device).view(1, 64, 1, 64)
    v = identity.clone().requires_grad_()
    masks = []
    for _ in range(2):
        (out,) = function(q, k, v)
        (dv,) = torch.autograd.grad(out, v, identity)
        masks.append(out == 0)
        assert torch.equal(masks[-1], dv.transpose(1, 3) == 0)
    assert not torch.equal(*masks)


def test_checkpointing_draws_the_same_mask(device):
    assert_one_mask(partial(checkpoint, dropped, use_reentrant=False), device)


@pytest.mark.parametrize("checkpointed", [False, True])
def test_compile(device, checkpointed):
    def function(*qkv):
        return checkpoint(dropped, *qkv, use_reentrant=False) if checkpointed else dropped(*qkv)

    torch.compiler.reset()
    backend = "aot_eager" if device == "cpu" else "inductor"
    assert_one_mask(torch.compile(function, fullgraph=True, backend=backend), device)


def test_each_replay_of_a_graph_draws_as_an_eager_call_does(cuda):
    inputs = random_qkv(cuda, 2, 200, 200)
    dout = torch.randn_like(inputs[0])

    def step():
        return [*dropped(*inputs), *gradients(dropped, inputs, dout)]

    expected = [seeded(step)(), step()]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    torch.manual_seed(7)
    for results in expected:
        graph.replay()
        assert all(map(torch.equal, captured, results))
    assert not torch.equal(expected[0][0], expected[1][0])
