"""Reading what a compile left, even if it is damaged."""

import struct

from kernelgen.fatbin import images_in
from kernelgen.inspect.measure import Kernel, measure


def test_a_log_with_stray_bytes_and_endless_numbers(tmp_path):
    log = b"1.5 2048\nCompiling entry function 'k' for 'sm_80'\n\xff Used 8 registers, "
    (tmp_path / "cost").write_bytes(log + b"9" * 100_000 + b" bytes smem\n")
    (tmp_path / "object").write_bytes(b"")
    kernels = measure(tmp_path / "object", tmp_path / "cost").kernels
    assert kernels == [Kernel("k", "sm_80", registers=8, shared_bytes=0, spill_bytes=0)]


def test_a_fat_binary_whose_sizes_are_wrong():
    start = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 2**64 - 1)
    entry = struct.pack("<H2xIQ12xI8xQ", 2, 0, 0, 90, 1 << 20)
    assert [name for name, _ in images_in(start + entry + entry[:-1])] == ["sm_90a"]
