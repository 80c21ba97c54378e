"""The CUDA back end: kernels are cut into waves of independent chunks, written as CUDA C, and compiled by NVRTC."""
