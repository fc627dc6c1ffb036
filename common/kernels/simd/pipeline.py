"""numba's compiler, less the work that kernels have no use for. benchmarks/codec/compiling.py times it."""

import copy
import gc
import operator
from collections import Counter
from functools import cache
from types import SimpleNamespace
from typing import Any

from numba.core import analysis, codegen, compiler, ir, lowering, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.registry import cpu_target

_TYPING = cpu_target.typing_context
_signatures: dict[Any, Any] = {}


def _resolve_call(function: Any, arguments: Any, keywords: Any) -> Any:
    """numba would search all of a function's overloads again, at each call and in each round of inference."""
    if isinstance(function, str) or keywords:  # constant indices come by name, and may not be hashable
        return _TYPING.resolve_function_type(function, arguments, keywords)
    key = function, *arguments
    _signatures[key] = _signatures.get(key) or _TYPING.resolve_function_type(function, arguments, keywords)
    return _signatures[key]


@cache
def _resolve_operator(function: Any, arguments: Any) -> Any:
    kind = _TYPING.resolve_value_type(function)
    return kind, kind.get_call_type(_TYPING, arguments, {})


class _Lower(lowering.Lower):
    def init(self) -> None:
        """What only the first block assigns, such as an argument, need not go through the stack."""
        super().init()
        blocks = self.blocks
        counts = Counter(own.target.name for block in blocks.values() for own in block.find_insts(ir.Assign))
        first = {own.target.name for own in blocks[self.firstblk].find_insts(ir.Assign)}
        self._singly_assigned_vars |= {n for n in first - analysis.must_use_alloca(blocks) if counts[n] == 1}

    def lower_binop(self, result: Any, expression: Any, function: Any) -> Any:
        """numba would type each operator again. Only a power gains by that, from a constant exponent."""
        if function in (operator.pow, operator.ipow):
            return super().lower_binop(result, expression, function)
        signature = self.fndesc.calltypes[expression]
        operands = tuple(map(self._cast_var, (expression.lhs, expression.rhs), signature.args))
        emit = self.context.get_function(*_resolve_operator(function, signature.args))
        return self.context.cast(self.builder, emit(self.builder, operands), signature.return_type, result)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "cubelink_lowering"
    lowering_class = _Lower


# Left out: closures, `with`, literal_unroll, array expressions, and the freeing of variables.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    untyped_passes.DeadBranchPrune,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    _Lowering,
    typed_passes.NoPythonBackend,
)


class _KernelLibrary(codegen.JITCodeLibrary):
    """Optimised once, with all of its parts. numba's earlier rounds are mostly for reference counts."""

    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":  # it only unpacks Python's arguments, but is as long as a kernel
            for function in module.functions:
                if function.blocks:
                    function.attributes.update(("noinline", "optnone"))
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)


class _PartLibrary(codegen.JITCodeLibrary):
    """Only its copies in kernels ever run, so it is neither optimised in full nor turned into machine code.

    It keeps numba's first round, function by function, without which branchy scalar code is a tenth slower.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to write an address into

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class PartCompiler(compiler.CompilerBase):
    library: Any = _PartLibrary

    def define_pipelines(self) -> list[Any]:
        state, manager = self.state, PassManager("cubelink")
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx = copy.copy(_TYPING)  # other users of numba keep theirs as it is
        state.typingctx.resolve_function_type = _resolve_call
        for own in _PASSES:
            manager.add_pass(own, own.name())
        manager.finalize()
        return [manager]


class KernelCompiler(PartCompiler):
    library = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        """Garbage is collected once at the end, since nearly all that is made lives until then."""
        if not gc.isenabled():
            return super().compile_extra(function)
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            gc.collect(1)
            gc.enable()
