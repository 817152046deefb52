"""The compile stage: the headers that a unit reads, NVRTC, and objects of device code alone."""
