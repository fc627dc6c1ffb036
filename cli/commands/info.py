"""The command `info`."""

from statistics import median
from textwrap import shorten
from typing import Annotated, Any

from typer import Argument, Option

from .. import options
from ..console import describe_size, say, say_columns, say_json, say_table, warn
from ..streams import source_of


def info(
    file: Annotated[str, Argument(metavar="FILE", help="A .clk stream or its URL, or a cube.")],
    variable: options.Variable = None,
    axes: options.Axes = None,
    by_band: Annotated[bool, Option("--by-band", help="List each band's noise and error.")] = False,
    json: options.Json = False,
) -> None:
    """Describe a stream or a cube. A stream shows its fidelity without the original."""
    from ...common.files import Choice
    from ...ground.facts import describe

    facts = describe(source_of(file), Choice(variable, axes))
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
    if by_band:
        _say_bands(facts)
    if facts["fields"]:
        say()
        say_table(
            {key: shorten(value[:1000], 80, placeholder=" ...") for key, value in facts["fields"].items()}
        )


def _stream_rows(facts: dict[str, Any]) -> dict[str, str]:
    count = facts["lines"] * facts["samples"] * facts["bands"]
    layers = [f"{name} {size:,}" for name, size in facts["layer_bytes"].items()]
    rows = {
        "size": describe_size(facts["bytes"] - facts["frame_bytes"], count, facts["raw_bytes"] // count),
        "layers": f"{', '.join(layers)} bytes",
        "cuts at": "; ".join(map(_describe_layer, (facts["layers"] or [])[:-1])),
        "index, parity": facts["trailer_bytes"] and f"{facts['trailer_bytes']:,} bytes",
        "frames": facts["frame_bytes"] and f"{facts['frame_bytes']:,} bytes more",
        "mode": facts["fidelity"] + (f", cut from {facts['cut_from']}" if facts["cut_from"] else ""),
        "weights": {"noise": "by each band's noise", "given": "given for each band"}.get(facts["weights"]),
        **_quality_rows(facts),
        "model": facts["model"],
        "complete": "yes" if facts["complete"] else f"no: {facts['gaps']}",
    }
    if facts["model_bytes"]:
        rows["model"] += f", which takes {facts['model_bytes']:,} of the stream's bytes"
    if facts["complete"] and not facts["checked"]:
        rows["complete"] += ", by its index. `cubelink verify` fetches and checks every packet."
    return {name: text for name, text in rows.items() if text}


def _describe_layer(layer: dict[str, Any]) -> str:
    return f"{layer['rate']:g} bits" + ("" if layer["snr"] is None else f" ({layer['snr']:.1f} dB)")


def _quality_rows(facts: dict[str, Any]) -> dict[str, str]:
    rows, mask = {}, facts["mask"]
    outside = " outside the mask" if mask and mask["pixels"] else ""
    if (bound := mask["max_error_outside"] if mask else facts["max_error"]) == 0:
        rows["error"] = f"none: every sample{outside} comes back exactly"
    elif bound is not None:
        rows["error"] = f"at most {_span(bound if isinstance(bound, list) else [bound])}{outside}"
    if facts["snr"] is not None:
        rows["SNR"] = f"{facts['snr']:.2f} dB{outside}"
    noise, errors = facts["noise"], facts["band_errors"]
    if noise:
        rows["noise"] = _span(noise)
    if errors and any(errors):
        rows["RMS error"] = _span(errors)
        if ratios := [error / own for error, own in zip(errors, noise or [], strict=False) if own]:
            rows["error / noise"] = f"{median(ratios):.2g} in the median band, and {max(ratios):.2g} at most"
    if mask:
        share = mask["pixels"] / (facts["lines"] * facts["samples"])
        rows["mask"] = f"{mask['pixels']:,} pixels ({share:.1%}) have only the preview"
    if saturation := facts["saturation"]:
        rows["saturation"] = f"{saturation['samples']:,} samples from {saturation['value']:g} up are exact"
    if pattern := facts["pattern"]:
        origin = "the model's" if pattern["from_model"] else f"{pattern['bytes']:,} bytes"
        rows["pattern"] = f"the detector's gains and offsets are taken out ({origin})"
    return rows


def _span(values: list[float]) -> str:
    low, high = min(values), max(values)
    return f"{high:g}" if low == high else f"{low:g} to {high:g}, by band"


def _say_bands(facts: dict[str, Any]) -> None:
    columns = {
        name: facts[key] for name, key in (("noise", "noise"), ("RMS error", "band_errors")) if facts.get(key)
    }
    if not columns:
        warn("cubelink: this file states neither its bands' noise nor their errors")
        return
    rows = [
        [str(band), *(f"{value:g}" for value in own)]
        for band, own in enumerate(zip(*columns.values(), strict=True))
    ]
    say()
    say_columns([["band", *columns], *rows], texts=0)
