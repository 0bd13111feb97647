"""How kernels are compiled, with their Python signatures kept for the type checker.

A decorator returns a Python function. Called from Python, it runs a Numba dispatcher, which is
cached whole, with a copy of each kernel that it calls. Called from another kernel, it is a Numba
overload, which needs neither a cache nor a wrapper for Python. No kernel can call itself.
"""

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import overload

from sensord.jit.compiling import CacheMiss, compiling_here, fill_cache, guarded
from sensord.jit.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def loaded_kernels() -> Counter[str]:
    """Each kernel that Python has called, and for how many sets of argument types.

    It is the same object until Numba has been at work again, so it is cheap to ask for each block.
    """
    counts: Counter[str] = Counter()
    for dispatcher in list(guarded):
        function = dispatcher.py_func
        counts[f"{function.__module__}.{function.__name__}"] += len(dispatcher.signatures)
    return counts


class _Recount(event.Listener):  # type: ignore[misc]
    """Numba holds the compiler's lock both to compile a kernel and to load one."""

    def on_start(self, _: event.Event) -> None:
        pass

    def on_end(self, _: event.Event) -> None:
        loaded_kernels.cache_clear()


event.register("numba:compiler_lock", _Recount())


def _compiler(**chosen: object) -> Callable[[Function], Function]:
    options = {"nogil": True, "error_model": "numpy", **chosen}

    def decorate(function: Function) -> Function:
        if numba.config.DISABLE_JIT:
            return _interpreted(function)
        call = _compiled(function, options)
        register = overload(call, jit_options=options, strict=False, prefer_literal=True)
        register(lambda *arguments, **keywords: function)
        return call

    return decorate


def _compiled(function: Function, options: dict[str, object]) -> Function:
    cache, dispatcher = KernelCache(function), None

    @functools.wraps(function)
    def call(*arguments: object, **keywords: object) -> object:
        nonlocal dispatcher
        if dispatcher is None:
            guarded.add(opened := cache.open(**options))
            dispatcher = opened
        try:
            return dispatcher(*arguments, **keywords)
        except CacheMiss:
            pass
        fill_cache()
        with cache.writing(), compiling_here():
            known = len(dispatcher.signatures)
            try:
                return dispatcher(*arguments, **keywords)
            except OSError as error:
                if len(dispatcher.signatures) == known:
                    raise
                cache.note_failure(error)  # it was compiled, but neither saved nor run
            return dispatcher(*arguments, **keywords)

    return cast(Function, call)


def _interpreted(function: Function) -> Function:
    """For a debugger. As in a kernel, fields are attributes and overflow is silent."""

    def as_records(value: object) -> object:
        if isinstance(value, np.ndarray) and value.dtype.names:
            return value.view(np.recarray)
        if type(value) is tuple:
            return tuple(map(as_records, value))
        return value

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        with np.errstate(all="ignore"):
            return function(*map(as_records, arguments))

    return cast(Function, call)


_VECTOR = {"fastmath": {"reassoc", "contract", "nsz"}}
# Numba documents this option only in the docstring of `numba.extending.register_jitable`, and has
# no other way to stop counting references. Without it, windows of 64 take a third more CPU time.
_NO_ALLOCATION = {"_nrt": False}

kernel = _compiler()
"""Strict IEEE arithmetic."""

vector_kernel = _compiler(**_VECTOR)
"""Sums may be reordered, so that they vectorise. NaN and infinity still spread."""

noalloc_kernel = _compiler(**_VECTOR, **_NO_ALLOCATION)
"""As ``vector_kernel``, for code that runs once per window: it may not allocate, and in return
counts no references, which would cost more than the arithmetic on a small matrix."""

inline = _compiler(**_VECTOR, **_NO_ALLOCATION, forceinline=True)
"""As ``noalloc_kernel``, for a few lines in a hot loop: it is always copied into its caller."""

Record = Any
"""One element of a structured array. Inside a kernel its fields are attributes."""
