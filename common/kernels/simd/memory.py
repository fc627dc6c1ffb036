"""Vectors to and from C-contiguous arrays. Indices that are left out are 0."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from .vectors import I32, LANES, WIDE, Emitter, Vector, primitive

# Vectors side by side in a matrix product: as many as the registers hold. It never changes a result.
SPAN = 2 if WIDE else 1
CACHE_LINE = 64  # bytes
ZEROS = np.zeros(LANES * SPAN, np.float32)
_HALVES = Vector(types.int16, 2 * LANES)


def aligned(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


def _load(lanes: int, kinds: Any) -> Any:
    assert kinds[0].layout == "C"
    vector = Vector(kinds[0].dtype, lanes)
    return vector, lambda out, *values: out.ir.load(
        out.address(kinds, values, lanes), align=1, typ=out.type(vector)
    )


@primitive
def load(*kinds: Any) -> Any:
    return _load(LANES, kinds)


@primitive
def load_half(*kinds: Any) -> Any:
    return _load(LANES // 2, kinds)


@primitive
def load_span(*kinds: Any) -> Any:
    return _load(LANES * SPAN, kinds)


@primitive
def load_across(first: Any, second: Any, index: Any) -> Any:
    """A vector from each of two arrays, side by side. With a SPAN of 1, from the first alone."""
    _, emit = _load(LANES, (first, index))
    if SPAN == 1:
        return Vector(first.dtype), lambda out, one, _, at: emit(out, one, at)
    return Vector(first.dtype, 2 * LANES), lambda out, one, other, at: out.shuffle(
        emit(out, one, at), emit(out, other, at), range(2 * LANES)
    )


@primitive
def store_across(vector: Any, first: Any, second: Any, index: Any) -> Any:
    def emit(out: Emitter, value: ir.Value, *values: ir.Value) -> None:
        for side in range(SPAN):
            half = out.shuffle(value, value, range(side * LANES, (side + 1) * LANES))
            address = out.address((first, index), (values[side], values[2]), LANES)
            out.ir.store(half, out.ir.bitcast(address, half.type.as_pointer()), 1)

    return types.none, emit


@primitive
def is_narrow(array: Any) -> Any:
    """Whether its items have 16 bits or fewer. It is a constant, so the other branch is never compiled."""
    return types.boolean, lambda out, _: cgutils.bool_t(array.dtype.bitwidth <= 16)


@primitive
def widened(array: Any) -> Any:
    """For `cast`: a type of float that holds its items exactly, and their squares without overflow."""
    result = Vector(types.float32 if array.dtype.bitwidth <= 16 else types.float64)
    return result, lambda out, _: out.type(result)(ir.Undefined)


@primitive
def load_word(data: Any, index: Any) -> Any:
    """Eight bytes from any place, as one number."""
    return types.int64, lambda out, *values: out.ir.load(
        out.address((data, index), values, 8), align=1, typ=ir.IntType(64)
    )


@primitive
def store_word(word: Any, data: Any, index: Any) -> Any:
    return types.none, lambda out, value, *values: out.ir.store(
        value, out.ir.bitcast(out.address((data, index), values, 8), value.type.as_pointer()), 1
    )


@primitive
def load_pairs(array: Any, index: Any) -> Any:
    """32 narrow items, as two int16 in each lane."""
    (items, emit), result = _load(2 * LANES, (array, index)), Vector(types.int32)
    return result, lambda out, *values: out.ir.bitcast(
        out.convert(emit(out, *values), items, _HALVES), out.type(result)
    )


@primitive
def store_pairs(pairs: Any, array: Any, index: Any) -> Any:
    items = Vector(array.dtype, 2 * LANES)
    _, emit = store(items, array, index)
    return types.none, lambda out, value, *values: emit(
        out, out.convert(out.ir.bitcast(value, out.type(_HALVES)), _HALVES, items), *values
    )


@primitive
def item(*kinds: Any) -> Any:
    """One item, without the cost of allowing negative indices."""
    assert kinds[0].layout == "C"
    return kinds[0].dtype, lambda out, *values: out.context.unpack_value(
        out.ir, kinds[0].dtype, out.address(kinds, values)
    )


@primitive
def store(vector: Any, *kinds: Any) -> Any:
    assert kinds[0].layout == "C" and kinds[0].dtype == vector.dtype

    def emit(out: Emitter, value: ir.Value, *values: ir.Value) -> None:
        out.ir.store(
            value, out.ir.bitcast(out.address(kinds, values, vector.lanes), value.type.as_pointer()), 1
        )

    return types.none, emit


@primitive
def prefetch(*kinds: Any) -> Any:
    """Start to bring an item into the second-level cache."""

    def emit(out: Emitter, *values: ir.Value) -> None:
        address = out.ir.bitcast(out.address(kinds, values), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, I32, I32, I32])
        function = cgutils.get_or_insert_function(out.ir.module, shape, "llvm.prefetch.p0")
        out.ir.call(function, [address, I32(0), I32(2), I32(1)])

    return types.none, emit


@primitive
def gather(array: Any, indices: Any) -> Any:
    """Items of a flat array."""
    result = Vector(array.dtype)

    def emit(out: Emitter, data: ir.Value, at: ir.Value) -> ir.Value:
        if numba.config.BOUNDSCHECK:
            for lane in range(LANES):
                out.address((array, types.int32), (data, out.ir.extract_element(at, I32(lane))))
        start, kind = out.address((array,), (data,)), out.type(result)
        pointers = ir.VectorType(start.type, LANES)
        addresses = _VectorAddress(out.ir.block, pointers, "getelementptr", [start, at])
        out.ir._insert(addresses)
        everywhere = ir.VectorType(cgutils.bool_t, LANES)([1] * LANES)
        arguments = [addresses, I32(4), everywhere, kind(None)]
        shape = ir.FunctionType(kind, [argument.type for argument in arguments])
        name = f"llvm.masked.gather.v{LANES}{kind.element.intrinsic_name}.v{LANES}p0"
        return out.ir.call(cgutils.get_or_insert_function(out.ir.module, shape, name), arguments)

    return result, emit


class _VectorAddress(ir.Instruction):
    """llvmlite's own getelementptr takes no vector of indices."""

    def descr(self, text: list[str]) -> None:
        operands = ", ".join(f"{operand.type} {operand.get_reference()}" for operand in self.operands)
        text.append(f"getelementptr i32, {operands}\n")


@primitive
def new_square(like: Any) -> Any:
    """16 x 16 items on the stack, which LLVM keeps in registers where it can."""
    result = types.Array(like.dtype, 2, "C")

    def emit(out: Emitter, _: ir.Value) -> ir.Value:
        element, size = out.type(like.dtype), like.dtype.bitwidth // 8
        data = cgutils.alloca_once(out.ir, ir.ArrayType(out.type(Vector(like.dtype)), LANES))
        array = out.context.make_array(result)(out.context, out.ir)
        sizes, strides = (
            [cgutils.intp_t(n) for n in pair] for pair in ((LANES, LANES), (LANES * size, size))
        )
        populate_array(array, out.ir.bitcast(data, element.as_pointer()), sizes, strides, size, None)
        return array._getvalue()

    return result, emit


@primitive
def transpose(square: Any) -> Any:
    """Transpose 16 x 16 items in place, with shuffles that every vector unit has."""

    def exchange(rows: list[ir.Value], out: Emitter, distance: int, width: int, period: int) -> None:
        """Interleave runs of `width` lanes from rows `distance` apart, within each `period` lanes."""
        for first in (row for row in range(LANES) if not row & distance):
            pair = rows[first], rows[first + distance]
            for half in (0, 1):
                runs = [at + run for at in range(0, LANES, period) for run in range(0, period // 2, width)]
                lanes = [
                    n + half * period // 2 + side + i
                    for n in runs
                    for side in (0, LANES)
                    for i in range(width)
                ]
                rows[first + half * distance] = out.shuffle(*pair, lanes)

    def emit(out: Emitter, array: ir.Value) -> None:
        kind = out.type(Vector(square.dtype))
        start = out.ir.bitcast(out.address((square,), (array,), LANES * LANES), kind.as_pointer())
        places = [out.ir.gep(start, [I32(row)]) for row in range(LANES)]
        rows = [out.ir.load(place, align=1) for place in places]
        for distance, period in ((1, 4), (2, 4), (4, 8), (8, 16)):
            exchange(rows, out, distance, distance, period)
        for row, value in enumerate(rows):  # the first two rounds leave a row's lowest two bits swapped
            out.ir.store(value, places[row & 12 | row >> 1 & 1 | row << 1 & 2], 1)

    return types.none, emit
