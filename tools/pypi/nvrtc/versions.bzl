"""The versions of CUDA for which this folder pins NVRTC."""

visibility("//tools/pypi/...")

NVRTC_VERSIONS = [(13, minor) for minor in range(6)]
