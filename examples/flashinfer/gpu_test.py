"""Each batch decode module that was built, against attention in float64 by PyTorch."""

import flashinfer_decode
import pytest
from gpu import assert_rounds_to, each_built_point, needs_gpu, torch

pytestmark = needs_gpu

DTYPES = {"f16": "float16", "bf16": "bfloat16", "e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"}


def random(dtype, *shape):
    return torch.randn(shape, device="cuda").to(getattr(torch, DTYPES[dtype]))


def attend(q, k, v, soft_cap):
    """For one sequence: q is (heads, head_dim), and k and v are (length, kv_heads, head_dim)."""
    k, v = (x.repeat_interleave(len(q) // x.shape[1], dim=1) for x in (k, v))
    logits = torch.einsum("hd,nhd->hn", q, k) / q.shape[1] ** 0.5
    if soft_cap:
        logits = soft_cap * torch.tanh(logits / soft_cap)
    return torch.einsum("hn,nhd->hd", logits.softmax(-1), v)


@each_built_point(flashinfer_decode)
@pytest.mark.parametrize(
    ("lengths", "page_size", "heads", "kv_heads"),
    [
        pytest.param([1, 16, 17, 100], 16, 8, 8, id="short"),
        pytest.param([5000, 3, 1234], 16, 32, 8, id="split among blocks"),
        pytest.param(list(range(1, 301)), 1, 24, 8, id="many with pages of one"),
    ],
)
def test_agrees_with_pytorch(point, lengths, page_size, heads, kv_heads):
    torch.manual_seed(0)
    counts = [-(-length // page_size) for length in lengths]
    pages = [part.tolist() for part in torch.randperm(sum(counts)).split(counts)]
    q = 3 * random(point["dtype"], len(lengths), heads, point["head_dim"])
    cache_shape = (sum(counts), page_size, kv_heads, point["head_dim"])
    k, v = random(point["kv_dtype"], *cache_shape), random(point["kv_dtype"], *cache_shape)
    window_left = 40 if point["sliding_window"] else -1
    soft_cap = 5.0 if point["soft_cap"] else 0.0
    out = torch.full_like(q, torch.nan)

    flashinfer_decode.decode(q, k, v, pages, lengths, out, window_left, soft_cap)

    q, k, v = q.double(), k.double(), v.double()
    exact = []
    for query, own, length in zip(q, pages, lengths, strict=True):
        seen = slice(max(0, length - 1 - window_left) if window_left >= 0 else 0, length)
        exact.append(attend(query, *(x[own].flatten(0, 1)[seen] for x in (k, v)), soft_cap))
    assert_rounds_to(out, torch.stack(exact))


@pytest.mark.parametrize(
    ("pages", "lengths", "heads", "message"),
    [
        ([[2]], [4], 1, "sequence 0 has the page 2; expected 0 to 1"),
        ([[0]], [17], 1, "sequence 0 has the length 17; expected 1 to the 16 of its pages"),
        ([[0]], [4, 4], 1, "pages and lengths have 1 and 2 entries; expected q's 1"),
        ([[0]], [4], 5, "q has 5 heads for each of k's; the valid choices are: 1, 2, 3, 4, 6"),
    ],
)
def test_bad_input(pages, lengths, heads, message):
    q, k = random("f16", 1, heads, 64), random("f16", 2, 16, 1, 64)
    with pytest.raises(ValueError, match=message):
        flashinfer_decode.decode(q, k, k, pages, lengths, torch.empty_like(q), -1, 0.0)
