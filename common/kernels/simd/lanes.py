"""Words to and from the lanes that a mask picks: the one place with instructions by processor."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from .jit import inline
from .memory import load, load_half, store
from .vectors import FEATURES, I32, LANES, WIDE, Emitter, Vec, Vector, cast, lane_bits, primitive

HALF = LANES // 2
_SET = np.arange(1 << HALF)[:, None] >> np.arange(HALF) & 1
_EXPAND = (_SET.cumsum(1) - _SET).astype(np.int32)
_COMPRESS = np.argsort(1 - _SET, axis=1, kind="stable").astype(np.int32)


@primitive
def _count(bits: Any) -> Any:
    return bits, lambda out, value: out.ir.ctpop(value)


@primitive
def _permute(vector: Any, order: Any) -> Any:
    """Lane i of the result is lane order[i], in half a vector."""

    def emit(out: Emitter, value: ir.Value, lanes: ir.Value) -> ir.Value:
        if "+avx2" in FEATURES:
            return out.call("x86.avx2.permd", value.type, value, lanes)
        result = value.type(ir.Undefined)
        for lane in map(I32, range(HALF)):
            picked = out.ir.extract_element(value, out.ir.extract_element(lanes, lane))
            result = out.ir.insert_element(result, picked, lane)
        return result

    return vector, emit


@primitive
def _halves(vector: Any) -> Any:
    result = types.UniTuple(Vector(vector.dtype, HALF), 2)
    return result, lambda out, value: out.context.make_tuple(
        out.ir, result, [out.shuffle(value, value, range(at, at + HALF)) for at in (0, HALF)]
    )


@primitive
def _join(low: Any, high: Any) -> Any:
    return Vector(low.dtype), lambda out, first, second: out.shuffle(first, second, range(LANES))


@primitive
def _expand(vector: Any, mask: Any) -> Any:
    return vector, lambda out, a, b: out.call("x86.avx512.mask.expand.", a.type, a, a, b)


@primitive
def _compress(vector: Any, mask: Any) -> Any:
    return vector, lambda out, a, b: out.call("x86.avx512.mask.compress.", a.type, a, a, b)


@inline
def _take_wide(words: np.ndarray, position: int, mask: Vec) -> tuple[Vec, int]:
    return _expand(cast(load(words, position), np.int32), mask), position + _count(lane_bits(mask))


@inline
def _take_halves(words: np.ndarray, position: int, mask: Vec) -> tuple[Vec, int]:
    low, high = lane_bits(mask) & 255, lane_bits(mask) >> HALF
    first = _permute(cast(load_half(words, position), np.int32), load_half(_EXPAND, low))
    second = _permute(cast(load_half(words, position + _count(low)), np.int32), load_half(_EXPAND, high))
    return _join(first, second), position + _count(lane_bits(mask))


@inline
def _put_wide(words: np.ndarray, position: int, values: Vec, mask: Vec) -> int:
    store(cast(_compress(values, mask), words), words, position)
    return position + _count(lane_bits(mask))


@inline
def _put_halves(words: np.ndarray, position: int, values: Vec, mask: Vec) -> int:
    low, high = lane_bits(mask) & 255, lane_bits(mask) >> HALF
    first, second = _halves(values)
    store(cast(_permute(first, load_half(_COMPRESS, low)), words), words, position)
    store(cast(_permute(second, load_half(_COMPRESS, high)), words), words, position + _count(low))
    return position + _count(lane_bits(mask))


# Each moves the picked lanes in rising order, may touch 16 words, and gives the position after them.
take_words = _take_wide if WIDE else _take_halves
put_words = _put_wide if WIDE else _put_halves
