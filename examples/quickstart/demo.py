import acme
import torch

x, weight = torch.randn(8, 1024, device="cuda"), torch.randn(1024, device="cuda")
torch.testing.assert_close(acme.rms_norm(x, weight), torch.rms_norm(x, [1024], weight, 1e-6))
