"""The CPU back end: kernels to a library for each of AVX-512, AVX2 and portable C."""
