import triton
import triton.language as tl


@triton.autotune(
    [triton.Config({"BLOCK": 512}, num_warps=2), triton.Config({"BLOCK": 4096}, num_warps=8)],
    key=["n"],
)
@triton.jit
def forward(a, b, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x, y = tl.load(a + i, i < n).to(tl.float32), tl.load(b + i, i < n)
    tl.store(out + i, x * tl.sigmoid(x) * y, i < n)


@triton.jit
def backward(grad_out, a, b, grad_a, grad_b, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x, y = tl.load(a + i, i < n).to(tl.float32), tl.load(b + i, i < n)
    grad, gate = tl.load(grad_out + i, i < n), tl.sigmoid(x)
    tl.store(grad_a + i, grad * gate * (1 + x * (1 - gate)) * y, i < n)
    tl.store(grad_b + i, grad * gate * x, i < n)
