"""The part of rules_cuda's interface that rules_kernelgen and its examples use."""

load("//cuda/private:archs.bzl", _CudaArchsInfo = "CudaArchsInfo", _cuda_archs = "cuda_archs")
load("//cuda/private:cuda_library.bzl", _cuda_library = "cuda_library")

CudaArchsInfo = _CudaArchsInfo
cuda_archs = _cuda_archs
cuda_library = _cuda_library
