"""Compile gate-level netlists to bit-parallel CUDA and CPU kernels."""
