"""How kernels are compiled, with their Python signatures kept for the type checker."""

import ast
import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.registry import CPUDispatcher

from sensord.errors import InputError
from sensord.jit.callees import callee
from sensord.jit.kernel_cache import KernelCache

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """What Python calls. It is cached whole, with a copy of each kernel that it calls."""

    def enable_caching(self) -> None:
        # Numba checks only the kernel's own file. After an upgrade it would run a cached copy of
        # an old helper or constant from another file, on arrays that are sized for the new one.
        self._cache = KernelCache(self.py_func, _fingerprint(self.py_func.__module__))

    @functools.cached_property
    def _callee(self) -> CPUDispatcher:
        return callee(self.py_func, self.targetoptions)

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_


def _compiler(**options: object) -> Callable[[Function], Function]:
    def compile_(function: Function) -> Function:
        if numba.config.DISABLE_JIT:
            return _interpreted(function)
        compiled = _Kernel(function, targetoptions=_OPTIONS | options)
        try:
            compiled.enable_caching()
        except RuntimeError as error:
            raise InputError(
                "there is nowhere to keep compiled kernels: set NUMBA_CACHE_DIR to a folder that "
                "this user can write to"
            ) from error
        return cast(Function, compiled)

    return compile_


def _interpreted(function: Function) -> Function:
    """For a debugger. As in a kernel, fields are attributes and overflow is silent."""

    def as_records(value: object) -> object:
        if isinstance(value, np.ndarray) and value.dtype.names:
            return value.view(np.recarray)
        return value

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        with np.errstate(all="ignore"):
            return function(*map(as_records, arguments))

    return cast(Function, call)


@functools.cache
def _fingerprint(module: str) -> bytes:
    """A hash of a module's source, and of all that it imports from sensord's packages."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    digest = hashlib.sha256(source)
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("sensord"):
            for alias in node.names:
                child = f"{node.module}.{alias.name}"
                digest.update(_fingerprint(child if child in sys.modules else str(node.module)))
    return digest.digest()


kernel = _compiler()
"""Strict IEEE arithmetic."""

vector_kernel = _compiler(fastmath={"reassoc", "contract", "nsz"})
"""Sums may be reordered, so that they vectorise. NaN and infinity still spread."""

noalloc_kernel = _compiler(fastmath={"reassoc", "contract", "nsz"}, _nrt=False)
"""As ``vector_kernel``, for code that runs once per window: it may not allocate, and in return
counts no references, which would cost more than the arithmetic on a small matrix."""

inline = _compiler(fastmath={"reassoc", "contract", "nsz"}, _nrt=False, forceinline=True)
"""As ``noalloc_kernel``, for a few lines in a hot loop: it is always copied into its caller."""

Record = Any
"""One element of a structured array. Inside a kernel its fields are attributes."""
