"""Vectors of 16 lanes for numba, in portable LLVM IR.

They take Python's operators, lane by lane. A scalar beside a vector is cast to its type and repeated.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer, infer_global, signature
from numba.extending import lower_builtin, models, register_model

LANES = 16
Vec: TypeAlias = Any  # a vector, in a kernel's annotations
I32 = ir.IntType(32)
FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
WIDE = "+avx512f" in FEATURES  # a register holds a whole vector


class Vector(types.Type):
    def __init__(self, dtype: types.Type, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


class Emitter:
    """What a primitive writes its instructions with."""

    def __init__(self, context: Any, builder: ir.IRBuilder) -> None:
        self.context, self.ir = context, builder

    def type(self, numba_type: types.Type) -> ir.Type:
        return self.context.get_value_type(numba_type)

    def spread(self, value: ir.Value, given: types.Type, vector: Vector) -> ir.Value:
        if isinstance(given, Vector):
            return value
        scalar = self.context.cast(self.ir, value, given, vector.dtype)
        first = self.ir.insert_element(self.type(vector)(ir.Undefined), scalar, I32(0))
        return self.shuffle(first, first, [0] * vector.lanes)

    def convert(self, value: ir.Value, given: types.Type, vector: Vector) -> ir.Value:
        if not isinstance(given, Vector) or given == vector:
            return self.spread(value, given, vector)
        old, new = given.dtype, vector.dtype
        grows = new.bitwidth > old.bitwidth
        if isinstance(old, types.Float) and isinstance(new, types.Float):
            name = "fpext" if grows else "fptrunc"
        elif isinstance(old, types.Float):
            name = "fptosi" if new.signed else "fptoui"
        elif isinstance(new, types.Float):
            name = "sitofp" if old.signed else "uitofp"
        else:
            name = ("sext" if old.signed else "zext") if grows else "trunc"
        return getattr(self.ir, name)(value, self.type(vector))

    def shuffle(self, first: ir.Value, second: ir.Value, lanes: Any) -> ir.Value:
        return self.ir.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(list(lanes)))

    def call(self, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
        """An LLVM intrinsic. A name that ends in a dot is overloaded on the type of the first argument."""
        if name.endswith("."):
            name += f"v{values[0].type.count}{values[0].type.element.intrinsic_name}"
        shape = ir.FunctionType(result, [value.type for value in values])
        return self.ir.call(cgutils.get_or_insert_function(self.ir.module, shape, f"llvm.{name}"), values)

    def address(self, kinds: Any, values: Any, count: int = 1) -> ir.Value:
        """Of `count` items in a C-contiguous array, given the array and its leading indices."""
        field = partial(self.context.data_model_manager[kinds[0]].get, self.ir, values[0])
        pairs = zip(values[1:], kinds[1:], strict=True)
        indices = [self.context.cast(self.ir, value, kind, types.intp) for value, kind in pairs]
        offset = indices[0] if indices else cgutils.intp_t(0)
        shape = field("shape") if kinds[0].ndim > 1 else None
        for axis in range(1, kinds[0].ndim):
            offset = self.ir.mul(offset, self.ir.extract_value(shape, axis))
            if axis < len(indices):
                offset = self.ir.add(offset, indices[axis])
        if numba.config.BOUNDSCHECK:
            for end in (offset, self.ir.add(offset, offset.type(count - 1))):
                with self.ir.if_then(self.ir.icmp_unsigned(">=", end, field("nitems"))):
                    self.context.call_conv.return_user_exc(
                        self.ir, IndexError, ("a vector is out of bounds",)
                    )
        return self.ir.gep(field("data"), [offset], inbounds=True)


def primitive(define: Callable[..., Any], key: Any = None) -> Any:
    """Make `define` callable in kernels. It maps argument types to (result type, emitting function)."""

    class Template(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            found = define(*args)
            return found and signature(found[0], *args)

    def lower(context: Any, builder: ir.IRBuilder, sig: Any, values: Any) -> ir.Value:
        value = define(*sig.args)[1](Emitter(context, builder), *values)
        return context.get_dummy_value() if sig.return_type == types.none else value

    Template.key = key or define
    infer_global(Template.key, types.Function(infer(Template)))
    operands = [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    for pattern in operands if key else [(types.VarArg(types.Any),)]:
        lower_builtin(key or define, *pattern)(lower)
    return define


def _lanewise(kinds: Any, emit: Callable[..., ir.Value], compares: bool = False) -> Any:
    vectors = {kind for kind in kinds if isinstance(kind, Vector)}
    if len(vectors) != 1:
        return None
    (vector,) = vectors

    def spread_and_emit(out: Emitter, *values: ir.Value) -> ir.Value:
        return emit(
            out, vector.dtype, *(out.spread(*pair, vector) for pair in zip(values, kinds, strict=True))
        )

    return (Vector(types.boolean, vector.lanes) if compares else vector), spread_and_emit


def _arithmetic(for_integers: str, for_floats: str = "") -> Callable[..., Any]:
    def emit(out: Emitter, dtype: types.Type, first: ir.Value, second: ir.Value) -> ir.Value:
        return getattr(out.ir, for_floats if isinstance(dtype, types.Float) else for_integers)(first, second)

    return lambda *kinds: _lanewise(kinds, emit)


def _compare(out: Emitter, dtype: types.Type, sign: str, first: ir.Value, second: ir.Value) -> ir.Value:
    return (out.ir.fcmp_ordered if isinstance(dtype, types.Float) else out.ir.icmp_signed)(
        sign, first, second
    )


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda *kinds: _lanewise(kinds, lambda out, dtype, a, b: _compare(out, dtype, sign, a, b), True)


for _name, _instructions in {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("", "fdiv"),
    "and": ("and_",),
    "or": ("or_",),
    "xor": ("xor",),
    "lshift": ("shl",),
    "rshift": ("ashr",),
}.items():
    for _prefix in ("", "i"):
        primitive(_arithmetic(*_instructions), getattr(operator, f"__{_prefix}{_name}__"))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    primitive(_comparison(_sign), getattr(operator, _name))


@primitive
def fma(*kinds: Any) -> Any:
    """a * b + c, rounded once."""
    return _lanewise(kinds, lambda out, _, *values: out.call("fma.", values[0].type, *values))


@primitive
def least(*kinds: Any) -> Any:
    """The smaller of two. A NaN in the first gives the second."""
    return _lanewise(kinds, lambda out, dtype, a, b: out.ir.select(_compare(out, dtype, "<", a, b), a, b))


@primitive
def most(*kinds: Any) -> Any:
    """The larger of two. A NaN in the first gives the second."""
    return _lanewise(kinds, lambda out, dtype, a, b: out.ir.select(_compare(out, dtype, ">", a, b), a, b))


@primitive
def where(mask: Any, *kinds: Any) -> Any:
    vector = next((kind for kind in kinds if isinstance(kind, Vector)), Vector(types.int32))
    return vector, lambda out, chosen, a, b: out.ir.select(
        chosen, out.spread(a, kinds[0], vector), out.spread(b, kinds[1], vector)
    )


@primitive
def magnitude(vector: Any) -> Any:
    if isinstance(vector.dtype, types.Float):
        return vector, lambda out, value: out.call("fabs.", value.type, value)
    return vector, lambda out, value: out.call("abs.", value.type, value, cgutils.false_bit)


@primitive
def nearest(vector: Any) -> Any:
    """The nearest whole number, and the even one at a tie."""
    return vector, lambda out, value: out.call("rint.", value.type, value)


@primitive
def floor(vector: Any) -> Any:
    return vector, lambda out, value: out.call("floor.", value.type, value)


@primitive
def leading_zeros(vector: Any) -> Any:
    return vector, lambda out, value: out.call("ctlz.", value.type, value, cgutils.false_bit)


@primitive
def cast(given: Any, like: Any) -> Any:
    """A vector or a scalar as a vector of a type, or of an array's type. The values must fit."""
    result = Vector(like.dtype, getattr(given, "lanes", LANES))
    return result, lambda out, value, _: out.convert(value, given, result)


@primitive
def float_bits(vector: Any) -> Any:
    result = Vector(types.int32 if vector.dtype.bitwidth == 32 else types.int64, vector.lanes)
    return result, lambda out, value: out.ir.bitcast(value, out.type(result))


@primitive
def bits_float(vector: Any) -> Any:
    result = Vector(types.float32 if vector.dtype.bitwidth == 32 else types.float64, vector.lanes)
    return result, lambda out, value: out.ir.bitcast(value, out.type(result))


@primitive
def lane_bits(mask: Any) -> Any:
    """A mask as a number, with lane 0 in the lowest bit."""
    return types.int64, lambda out, value: out.ir.zext(
        out.ir.bitcast(value, ir.IntType(mask.lanes)), ir.IntType(64)
    )


@primitive
def add_products(sums: Any, pairs: Any, pair: Any) -> Any:
    """Each lane of `pairs`, and `pair`, holds two int16. Adds both products to the lane of `sums`."""

    def emit(out: Emitter, start: ir.Value, first: ir.Value, second: ir.Value) -> ir.Value:
        narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * sums.lanes) for bits in (16, 32))
        factors = (
            out.ir.sext(out.ir.bitcast(own, narrow), wide) for own in (first, out.spread(second, pair, sums))
        )
        products = out.ir.mul(*factors)
        halves = (out.shuffle(products, products, range(half, 2 * sums.lanes, 2)) for half in (0, 1))
        return out.ir.add(start, out.ir.add(*halves))

    return sums, emit


def _on_pairs(name: str, vector: Vector) -> Any:
    def emit(out: Emitter, *values: ir.Value) -> ir.Value:
        halves = [out.ir.bitcast(own, ir.VectorType(ir.IntType(16), 2 * vector.lanes)) for own in values]
        return out.ir.bitcast(out.call(name, halves[0].type, *halves), values[0].type)

    return vector, emit


@primitive
def least_pairs(first: Any, second: Any) -> Any:
    """Of lanes that hold two int16: the smaller of each."""
    return _on_pairs("smin.", first)


@primitive
def most_pairs(first: Any, second: Any) -> Any:
    return _on_pairs("smax.", first)


@primitive
def reverse(vector: Any) -> Any:
    return vector, lambda out, value: out.shuffle(value, value, range(LANES)[::-1])


@primitive
def total(vector: Any) -> Any:
    """The sum of the lanes: the upper half is added to the lower until one is left."""

    def emit(out: Emitter, value: ir.Value) -> ir.Value:
        add = out.ir.fadd if isinstance(vector.dtype, types.Float) else out.ir.add
        while half := value.type.count // 2:
            value = add(*(out.shuffle(value, value, range(at, at + half)) for at in (0, half)))
        return out.ir.extract_element(value, I32(0))

    return vector.dtype, emit


@primitive
def highest(vector: Any) -> Any:
    """The largest lane of floats."""
    return vector.dtype, lambda out, value: out.call("vector.reduce.fmax.", value.type.element, value)
