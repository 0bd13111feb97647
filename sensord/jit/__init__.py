"""Compiling and caching kernels."""

from sensord.jit.decorators import Record, inline, kernel, noalloc_kernel, vector_kernel

__all__ = ["Record", "inline", "kernel", "noalloc_kernel", "vector_kernel"]
