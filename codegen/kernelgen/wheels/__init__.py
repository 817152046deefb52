"""Packs the wheel of a kernel_wheel, with the tools of the packaging ecosystem."""
