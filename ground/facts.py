"""What `cubelink info` knows of a file, as plain values."""

import math
from typing import Any

import numpy as np

from ..common.base.ranged import Source, StorageOptions, local_path
from ..common.container.packets import MAX_LAYERS, Kind
from ..common.container.segment_header import MODEL_PATTERN, SegmentHeader
from ..common.fidelity import Mode
from ..common.files import Choice, is_stream, open_scene
from ..common.formats import format_of
from .cut import layer_rates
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
        "format": kind.name if (kind := format_of(path)) else "ENVI",
        **_layout(scene.cube.shape, scene.cube.dtype, scene.interleave, scene.nodata),
        "fields": scene.fields,
    }


def describe_stream(stream: Stream) -> dict[str, Any]:
    header, summary, quality = stream.header, stream.summary(thorough=False), stream.quality()
    gaps = None if summary.complete else Gaps.of(stream, Selection.of(header.shape))
    layout = _layout(header.shape, header.dtype, header.interleave, header.nodata)
    stated = [each.header for each in quality.segments]
    masked, names = sum(each.masked for each in stated), stream.layer_names()
    bound: float | list[float] | None = None
    if summary.complete and all(each.is_exact for each in quality.segments):
        bound = 0
    elif summary.complete and header.fidelity.mode == Mode.MAX_ERROR:
        bound = list(header.fidelity.values) if len(header.fidelity.values) > 1 else header.fidelity.value
    layer_bytes = dict(zip(names, summary.layer_bytes, strict=True))
    return {
        "format": "clk",
        "version": stream.packets.version,
        **layout,
        "bytes": summary.size,
        "rate": 8 * summary.cube_bytes / math.prod(header.shape),
        "ratio": layout["raw_bytes"] / summary.cube_bytes,
        "layer_bytes": layer_bytes | {name: 0 for name in ("observations", "residual") if name not in names},
        "layers": [
            {"name": name, "rate": rate, "snr": quality.snr(at + 1)}
            for at, (name, rate) in enumerate(zip(names, layer_rates(stream), strict=True))
        ]
        if summary.complete
        else None,
        "frame_bytes": summary.frame_bytes,
        "trailer_bytes": summary.trailer_bytes,
        "mode": str(header.fidelity.mode),
        "fidelity": str(header.fidelity),
        "cut_from": str(stream.coded_header.fidelity) if stream.cut else None,
        "weights": header.weights or None,
        "lossless": summary.lossless and summary.complete,
        "max_error": None if masked else bound,
        "snr": summary.snr,
        "noise": quality.noise(),
        "band_errors": quality.band_errors(MAX_LAYERS) if summary.complete else None,
        "mask": {"pixels": masked, "max_error_outside": bound} if header.has_mask else None,
        "saturation": _saturation(stated),
        "pattern": _pattern(stream, stated),
        "model": summary.model,
        "model_bytes": summary.model_bytes,
        "complete": summary.complete,
        "checked": summary.checked,
        "gaps": None if gaps is None else str(gaps) if gaps else "its model is missing",
        "coverage": None if gaps is None else gaps.report()["lines"],
        "fields": header.fields,
    }


def _saturation(stated: list[SegmentHeader]) -> dict[str, Any] | None:
    values = [each.saturation for each in stated if each.saturation is not None]
    return {"value": min(values), "samples": sum(each.saturated for each in stated)} if values else None


def _pattern(stream: Stream, stated: list[SegmentHeader]) -> dict[str, Any] | None:
    used = [each.pattern for each in stated if each.pattern is not None]
    size = sum(size for key, size in stream.packets.sizes.items() if key.kind == Kind.PATTERN)
    return {"segments": len(used), "bytes": size, "from_model": MODEL_PATTERN in used} if used else None


def _layout(shape: tuple[int, ...], dtype: np.dtype, interleave: str, nodata: float | None) -> dict[str, Any]:
    return {
        **dict(zip(("lines", "samples", "bands"), shape, strict=True)),
        "dtype": dtype.name,
        "byte_order": "big" if dtype.str[0] == ">" else "little",
        "interleave": interleave,
        "nodata": nodata if nodata is None or math.isfinite(nodata) else str(nodata),
        "raw_bytes": math.prod(shape) * dtype.itemsize,
    }
