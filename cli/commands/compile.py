"""The command `compile`."""

import time
from typing import Annotated

from typer import Option

from ...common.errors import OptionError
from ..console import say


def compile(
    types: Annotated[
        str, Option(metavar="LIST", help="Sample types, of u1, i1, u2, i2, u4, i4, f4 and f8.")
    ] = "u2,i2,f4",
    onboard: Annotated[bool, Option("--onboard", help="Leave the decoder out.")] = False,
) -> None:
    """Compile the kernels for this processor now, so that no later run has to.

    They go to your cache folder, or to NUMBA_CACHE_DIR. It may then be made read-only.
    """
    from ...workflows.precompile import compile_kernels, sample_type, writable_cache

    dtypes = dict.fromkeys(map(sample_type, types.replace(",", " ").replace(";", " ").split()))
    if not dtypes:
        raise OptionError("--types takes a list such as u2,f4")
    folder = writable_cache()
    for dtype in dtypes:
        start = time.monotonic()
        compile_kernels(dtype, decoder=not onboard)
        say(f"{dtype.name}: {time.monotonic() - start:.1f} s")
    say(folder)
