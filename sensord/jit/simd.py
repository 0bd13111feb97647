"""A vector of ``LANES`` float32 values for kernels, which LLVM maps to any processor's registers.

Plain loops serve most kernels. These are for the few that keep many sums in registers at once,
which LLVM does not arrange by itself. Vectors take ``+``, ``-`` and ``*``, with the arithmetic of
``jit.vector_kernel``. Nothing here checks bounds, and nothing can be called outside a kernel.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


def _cpu_features() -> str:
    """Those that Numba compiles for: NUMBA_CPU_FEATURES, or else this processor's."""
    if numba.config.CPU_FEATURES is not None:
        return str(numba.config.CPU_FEATURES)
    try:
        return str(binding.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot tell on some Arm systems
        return ""


LANES = 16 if "+avx512f" in _cpu_features() else 8
"""One register on x86, or two of Arm's 32: either way, some fourteen sums stay in registers."""

Vector = Any

_FLAGS = ("reassoc", "contract", "nsz")
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_IR = ir.VectorType(_FLOAT, LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType("Vector")
register_model(_VectorType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _IR))

Function = Callable[..., Any]


def _define(in_numpy: Function) -> Callable[[Function], Function]:
    """An intrinsic, and its meaning in NumPy, which runs under ``NUMBA_DISABLE_JIT=1``."""
    return lambda typer: in_numpy if numba.config.DISABLE_JIT else intrinsic(typer)


def _pairs_in_numpy(values: Any, start: int, streams: tuple[int, ...]) -> tuple[Vector, ...]:
    pairs = values[start : start + len(streams) * LANES].reshape(-1, len(streams), 2)
    return tuple(pairs.swapaxes(0, 1).reshape(-1, LANES).astype(np.float32))


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INT, LANES), lanes)
    return builder.shuffle_vector(first, second, mask)


def _is_row(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.ndim == 1 and array.layout == "C")


def _address(context: Any, builder: Any, signature: Any, args: Any, type_: Any = _IR) -> Any:
    data = cgutils.create_struct_proxy(signature.args[0])(context, builder, value=args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), type_.as_pointer())


def _tuple(builder: Any, vectors: list[Any]) -> Any:
    packed = ir.Constant(ir.ArrayType(_IR, len(vectors)), ir.Undefined)
    for index, vector in enumerate(vectors):
        packed = builder.insert_value(packed, vector, index)
    return packed


def _call(builder: Any, name: str, result: Any, args: Any, **options: Any) -> Any:
    """Call one of LLVM's intrinsics, which a module may declare only once."""
    try:
        function = builder.module.get_global(name)
    except KeyError:
        function = ir.Function(
            builder.module, ir.FunctionType(result, [a.type for a in args]), name
        )
    return builder.call(function, args, **options)


def _to_float(builder: Any, vector: Any, dtype: Any) -> Any:
    if isinstance(dtype, types.Integer):
        return (builder.sitofp if dtype.signed else builder.uitofp)(vector, _IR)
    return builder.fptrunc(vector, _IR)


@_define(lambda row, start: row[start : start + LANES].copy())
def load(_: Any, row: Any, start: Any) -> Any:
    """``row[start : start + LANES]`` of a contiguous float32 row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return (_VECTOR(row, types.intp), emit) if _is_row(row) else None


@_define(_pairs_in_numpy)
def load_pairs(_: Any, values: Any, start: Any, streams: Any) -> Any:
    """One vector for each of ``streams`` that take turns in ``values``, two numbers at a time.

    ``streams`` is a tuple, whose length Numba compiles in. The numbers may be of any real type.
    """
    if (values.ndim, values.layout) != (1, "C"):
        return None
    count = len(streams)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        type_ = ir.VectorType(context.get_value_type(values.dtype), count * LANES)
        raw = builder.load(_address(context, builder, signature, args, type_), align=1)
        vectors = []
        for stream in range(count):
            lanes = [2 * (n // 2 * count + stream) + n % 2 for n in range(LANES)]
            vectors.append(_to_float(builder, _shuffle(builder, raw, raw, lanes), values.dtype))
        return _tuple(builder, vectors)

    return types.UniTuple(_VECTOR, count)(values, types.intp, streams), emit


@_define(lambda row, start, vector: np.copyto(row[start : start + LANES], vector))
def store(_: Any, row: Any, start: Any, vector: Any) -> Any:
    """``row[start : start + LANES] = vector``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return (types.void(row, types.intp, _VECTOR), emit) if _is_row(row) else None


@_define(lambda row, index: None)
def prefetch(_: Any, row: Any, index: Any) -> Any:
    """Start fetching ``row[index]`` into the second-level cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        hints = _INT(0), _INT(2), _INT(1)  # read, locality, data
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, *hints])

    return (types.void(row, types.intp), emit) if (row.ndim, row.layout) == (1, "C") else None


@_define(lambda value: np.full(LANES, value, np.float32))
def splat(_: Any, value: Any) -> Any:
    """One value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one = builder.insert_element(ir.Constant(_IR, None), args[0], _INT(0))
        return _shuffle(builder, one, one, [0] * LANES)

    return _VECTOR(types.float32), emit


def _permutation(order: list[int]) -> Any:
    """Two vectors to two vectors, whose lanes come from the places in ``order``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = [_shuffle(builder, args[0], args[1], order[k : k + LANES]) for k in (0, LANES)]
        return _tuple(builder, halves)

    return types.UniTuple(_VECTOR, 2)(_VECTOR, _VECTOR), emit


@_define(lambda first, second: tuple(np.append(first, second).reshape(-1, 2).T))
def unzip(_: Any, first: Any, second: Any) -> Any:
    """The even and the odd values of two vectors: I and Q, from interleaved samples."""
    return _permutation([*range(0, 2 * LANES, 2), *range(1, 2 * LANES, 2)])


@_define(lambda real, imag: tuple(np.column_stack([real, imag]).reshape(2, -1)))
def interleave(_: Any, real: Any, imag: Any) -> Any:
    """The inverse of `unzip`."""
    return _permutation([n // 2 + n % 2 * LANES for n in range(2 * LANES)])


@_define(np.sum)
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, _FLOAT, [_FLOAT(-0.0), args[0]], fastmath=_FLAGS)

    return types.float32(_VECTOR), emit


@_define(lambda new, old: np.where(new > old, new, old))
def maximum(_: Any, new: Any, old: Any) -> Any:
    """The greater in each lane. A NaN in ``new`` is passed over."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _VECTOR(_VECTOR, _VECTOR), emit


@_define(np.max)
def greatest(_: Any, vector: Any) -> Any:
    """The greatest of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.fmax.v{LANES}f32", _FLOAT, args)

    return types.float32(_VECTOR), emit


def _define_operator(instruction: str, *operators: Any) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=_FLAGS)

    for function in operators:
        type_callable(function)(lambda _: lambda a, b: _VECTOR if a == b == _VECTOR else None)
        lower_builtin(function, _VectorType, _VectorType)(emit)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
