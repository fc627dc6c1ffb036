"""What `cubelink info` knows of a file, as plain values."""

import math
from typing import Any

import numpy as np

from ..common.base.ranged import Source, StorageOptions, local_path
from ..common.files import Choice, is_stream, open_scene, scene_files
from ..common.formats import FORMATS
from .decoder.selection import Selection
from .decoder.stream import Stream
from .export.partial import Gaps
from .files import reading_stream


def describe(
    source: Source, choice: Choice | None = None, storage_options: StorageOptions = None
) -> dict[str, Any]:
    """The layout and fields of a cube or a stream, and a stream's size, fidelity and gaps."""
    path = local_path(source)
    if path is None or is_stream(path):
        with reading_stream(source, storage_options) as stream:
            return describe_stream(stream)
    scene = open_scene(path, None, choice)
    return {
        "format": "ENVI" if len(scene_files(path)) > 1 else FORMATS[path.suffix.lower()].name,
        **_layout(scene.cube.shape, scene.cube.dtype, scene.interleave, scene.nodata),
        "fields": scene.fields,
    }


def describe_stream(stream: Stream) -> dict[str, Any]:
    header, summary = stream.header, stream.summary(thorough=False)
    gaps = None if summary.complete else Gaps.of(stream, Selection.of(header.shape))
    layout = _layout(header.shape, header.dtype, header.interleave, header.nodata)
    lossless = summary.lossless and summary.complete
    bound: float | list[float] | None = 0 if lossless else None
    if header.fidelity.mode == "max_error" and summary.complete:
        bound = list(header.fidelity.values) if len(header.fidelity.values) > 1 else header.fidelity.value
    layers = dict(zip(stream.layer_names(), summary.layer_bytes, strict=True))
    return {
        "format": "clk",
        "version": stream.packets.version,
        **layout,
        "bytes": summary.size,
        "rate": 8 * summary.cube_bytes / math.prod(header.shape),
        "ratio": layout["raw_bytes"] / summary.cube_bytes,
        "layer_bytes": layers | {name: 0 for name in ("observations", "residual") if name not in layers},
        "frame_bytes": summary.frame_bytes,
        "trailer_bytes": summary.trailer_bytes,
        "mode": header.fidelity.mode,
        "fidelity": str(header.fidelity),
        "cut_from": str(stream.coded_header.fidelity) if stream.cut else None,
        "lossless": lossless,
        "max_error": bound,
        "snr": summary.snr,
        "model": summary.model,
        "model_bytes": summary.model_bytes,
        "complete": summary.complete,
        "checked": summary.checked,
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
