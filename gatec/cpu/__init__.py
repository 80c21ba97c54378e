"""The CPU back end: kernels to a library for each of AVX-512, AVX2 and portable C."""

from gatec.cpu.emitter import costs, emit

__all__ = ["costs", "emit"]
