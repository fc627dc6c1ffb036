"""The command `info`."""

from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from . import options
from .console import describe_size, say, say_json, say_table

if TYPE_CHECKING:
    pass


def info(
    file: Annotated[Path, Argument(metavar="FILE", help="A .clk stream, or a cube.")],
    variable: options.Variable = None,
    axes: options.Axes = None,
    json: options.Json = False,
) -> None:
    """Describe a stream or a cube. A stream shows its fidelity without the original."""
    from ..common.files import Choice
    from ..ground.facts import describe

    facts = describe(file, Choice(variable, axes))
    if json:
        say_json(facts)
        return
    rows = {
        "file": f"{file} ({facts['format']})",
        "shape": f"{facts['lines']:,} lines x {facts['samples']:,} samples x {facts['bands']:,} bands",
        "samples": f"{facts['dtype']}, {facts['byte_order']}-endian, {facts['interleave']}",
    } | (_stream_rows(facts) if facts["format"] == "clk" else {})
    if facts["nodata"] is not None:
        rows["no-data"] = str(facts["nodata"])
    say_table({**rows})
    if facts["fields"]:
        say()
        say_table(
            {key: shorten(value[:1000], 80, placeholder=" ...") for key, value in facts["fields"].items()}
        )


def _stream_rows(facts: dict[str, Any]) -> dict[str, str]:
    count = facts["lines"] * facts["samples"] * facts["bands"]
    rows = {
        "size": describe_size(facts["bytes"], count, facts["raw_bytes"] // count),
        "layers": ", ".join(f"{name} {size:,}" for name, size in facts["layer_bytes"].items()) + " bytes",
        "mode": facts["fidelity"],
    }
    if facts["lossless"]:
        rows["error"] = "none: every sample comes back exactly"
    elif (bound := facts["max_error"]) is not None:
        low, high = (min(bound), max(bound)) if isinstance(bound, list) else (bound, bound)
        rows["error"] = f"at most {high:g}" if low == high else f"at most {low:g} to {high:g}, by band"
    if facts["snr"] is not None:
        rows["SNR"] = f"{facts['snr']:.2f} dB"
    rows["model"] = facts["model"]
    if facts["model_bytes"]:
        rows["model"] += f", which takes {facts['model_bytes']:,} of the stream's bytes"
    rows["complete"] = "yes" if facts["complete"] else f"no: {facts['gaps']}"
    return rows
