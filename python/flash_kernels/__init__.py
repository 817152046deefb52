"""Fused attention, with the interface of flash-attn 2.8, and FP4 quantisation for NVIDIA GPUs."""

from flash_kernels._attention_api import (
    flash_attn_func,
    flash_attn_varlen_func,
    flash_attn_with_kvcache,
)
from flash_kernels._attention_packed import (
    flash_attn_kvpacked_func,
    flash_attn_qkvpacked_func,
    flash_attn_varlen_kvpacked_func,
    flash_attn_varlen_qkvpacked_func,
)
from flash_kernels._fp4_api import QuantizedFp4, dequantize_fp4, quantize_fp4

__all__ = [
    "QuantizedFp4",
    "dequantize_fp4",
    "flash_attn_func",
    "flash_attn_kvpacked_func",
    "flash_attn_qkvpacked_func",
    "flash_attn_varlen_func",
    "flash_attn_varlen_kvpacked_func",
    "flash_attn_varlen_qkvpacked_func",
    "flash_attn_with_kvcache",
    "quantize_fp4",
]
