"""The compile stage of device-only points: NVRTC, and the object that holds what it made."""
