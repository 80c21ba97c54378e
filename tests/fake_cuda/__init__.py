"""A stand-in CUDA driver for tests. README.md says what it does and does not show."""

from tests.fake_cuda.library import environment

__all__ = ["environment"]
