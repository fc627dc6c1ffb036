"""How kernels are compiled and cached."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
import xxhash
from numba.core import event

# Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def _cache_folder() -> str:
    """numba misses edits to a callee in another file, so the folder is named after all the sources."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    name = xxhash.xxh3_64_hexdigest(sources, seed=bool(numba.config.BOUNDSCHECK))
    return str(Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("cubelink"), name))


_CACHE_FOLDER = _cache_folder()


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls."""
    compiled = numba.njit(**_OPTIONS)(function)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    with suppress(RuntimeError):  # no folder is writable, so every run compiles
        compiled.enable_caching()
    numba.config.CACHE_DIR = usual
    return compiled


def part(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A part that is always inlined, so that its vectors stay in registers."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.announced and compiling.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.announced = True
            logging.getLogger("cubelink").info("Compiling kernels for this processor. Later runs reuse them.")

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
