"""Each forward point that was built, against PyTorch's attention in float64."""

import flash_attn_fwd
import pytest
from gpu import assert_rounds_to, each_built_point, needs_gpu, torch

pytestmark = needs_gpu


@each_built_point(flash_attn_fwd)
@pytest.mark.parametrize(
    ("q_len", "k_len", "heads", "kv_heads"),
    [(1024, 1024, 4, 4), (333, 333, 6, 2), (77, 500, 4, 1), (1, 129, 2, 2)],
)
def test_agrees_with_pytorch(point, q_len, k_len, heads, kv_heads):
    torch.manual_seed(0)
    dtype = {"fp16": torch.float16, "bf16": torch.bfloat16}[point["dtype"]]
    head_dim = point["head_dim"]
    q = 3 * torch.randn(2, q_len, heads, head_dim, dtype=dtype, device="cuda")
    k, v = torch.randn(2, 2, k_len, kv_heads, head_dim, dtype=dtype, device="cuda")
    out = torch.full_like(q, torch.nan)
    lse = torch.full((2, heads, q_len), torch.nan, device="cuda")

    flash_attn_fwd.forward(q, k, v, out, lse, point["causal"])

    q, k, v = (x.double().transpose(1, 2) for x in (q, k, v))
    k, v = (x.repeat_interleave(heads // kv_heads, dim=1) for x in (k, v))
    # FlashAttention aligns the causal mask with the last key.
    seen = torch.ones(q_len, k_len, dtype=torch.bool, device="cuda")
    seen = seen.tril(k_len - q_len) if point["causal"] else seen
    exact = torch.nn.functional.scaled_dot_product_attention(q, k, v, attn_mask=seen)
    assert_rounds_to(out, exact.transpose(1, 2))
    logits = (q @ k.mT / head_dim**0.5).masked_fill(~seen, -torch.inf)
    torch.testing.assert_close(lse.double(), logits.logsumexp(-1), atol=1e-3, rtol=0)


def test_bad_input():
    q = torch.zeros(1, 8, 2, 40, dtype=torch.float16, device="cuda")
    lse = torch.zeros(1, 2, 8, device="cuda")
    with pytest.raises(TypeError, match="q is float32; the valid choices are: float16, bfloat16"):
        flash_attn_fwd.forward(q.float(), q, q, q, lse, False)
    with pytest.raises(ValueError, match=r"v has the shape \(1, 4, 2, 40\); expected \(1, 8, 2"):
        flash_attn_fwd.forward(q, q, q[:, :4], q, lse, False)
    with pytest.raises(RuntimeError, match="head_dim=40"):
        flash_attn_fwd.forward(q, q, q, torch.empty_like(q), lse, False)
