"""What `cubelink info` knows of a file, as plain values."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..common.base.inputs import naming
from ..common.files import Choice, is_stream, open_scene, scene_files
from ..common.formats import FORMATS
from .decoder.selection import Selection
from .decoder.stream import Stream
from .export.partial import LAYER_NAMES, Gaps
from .files import open_stream


def describe(path: str | Path, choice: Choice | None = None) -> dict[str, Any]:
    """The layout and fields of a cube or a stream, and a stream's size, fidelity and gaps."""
    path = Path(path)
    if is_stream(path):
        with naming(path):
            return describe_stream(open_stream(path))
    scene = open_scene(path, None, choice)
    return {
        "format": "ENVI" if len(scene_files(path)) > 1 else FORMATS[path.suffix.lower()].name,
        **_layout(scene.cube.shape, scene.cube.dtype, scene.interleave, scene.nodata),
        "fields": scene.fields,
    }


def describe_stream(stream: Stream) -> dict[str, Any]:
    header, summary = stream.header, stream.summary()
    gaps = None if summary.complete else Gaps.of(stream, Selection.of(header.shape, None, None, False))
    layout = _layout(header.shape, header.dtype, header.interleave, header.nodata)
    lossless = summary.lossless and summary.complete
    bound: float | list[float] | None = 0 if lossless else None
    if header.fidelity.mode == "max_error" and summary.complete:
        bound = list(header.fidelity.values) if len(header.fidelity.values) > 1 else header.fidelity.value
    return {
        "format": "clk",
        **layout,
        "bytes": summary.size,
        "rate": 8 * summary.size / math.prod(header.shape),
        "ratio": layout["raw_bytes"] / summary.size,
        "layer_bytes": dict(zip(LAYER_NAMES, summary.layer_bytes, strict=True)),
        "mode": header.fidelity.mode,
        "fidelity": str(header.fidelity),
        "lossless": lossless,
        "max_error": bound,
        "snr": summary.snr,
        "model": summary.model,
        "model_bytes": summary.model_bytes,
        "complete": summary.complete,
        "gaps": None if gaps is None else str(gaps),
        "coverage": None if gaps is None else gaps.report()["lines"],
        "fields": header.fields,
    }


def _layout(shape: tuple[int, ...], dtype: np.dtype, interleave: str, nodata: float | None) -> dict[str, Any]:
    return {
        **dict(zip(("lines", "samples", "bands"), shape, strict=True)),
        "dtype": dtype.name,
        "byte_order": "big" if dtype.str[0] == ">" else "little",
        "interleave": interleave,
        "nodata": nodata if nodata is None or math.isfinite(nodata) else str(nodata),
        "raw_bytes": math.prod(shape) * dtype.itemsize,
    }
