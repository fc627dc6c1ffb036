"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

from .cache import KernelCache
from .pipeline import KernelCompiler, PartCompiler

# Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_PART_OPTIONS = _OPTIONS | {"pipeline_class": PartCompiler, "no_cpython_wrapper": True}
INLINE_OPTIONS = _PART_OPTIONS | {"forceinline": True}


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls."""
    compiled = numba.njit(pipeline_class=KernelCompiler, **_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return compiled


def part(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(**_PART_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A part that is always inlined, so that its vectors stay in registers."""
    return numba.njit(**INLINE_OPTIONS)(function)
