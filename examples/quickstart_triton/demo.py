import gated
import torch

a, b = torch.randn(2, 8, 3000, device="cuda", dtype=torch.bfloat16, requires_grad=True)
out, expected = gated.swiglu(a, b), (torch.nn.functional.silu(a.float()) * b).bfloat16()
torch.testing.assert_close(out, expected)
gradients = [torch.autograd.grad(each.sum(), (a, b)) for each in (out, expected)]
torch.testing.assert_close(*gradients)
