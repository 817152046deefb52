import numpy as np
import powers

x = np.arange(4, dtype=np.float32)  # A torch CUDA tensor would run on the GPU.
powers.power_(x, 3)
print(x)
