"""What an incomplete cube lacks: the mask and the report that stand beside it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from ...common.base.outputs import Output
from ...common.cube.fields import braced
from ...common.cube.georeference import map_fields
from ...common.formats.envi import Layout
from ..decoder.contents import Coverage, merged
from ..decoder.selection import Selection
from ..decoder.stream import Stream
from .cloud_mask import mask_files
from .envi import write_envi
from .writers import cube_files

_MASK_PIXELS = 1 << 20  # in a piece
_PREVIEW_COLOUR, _WHOLE_COLOUR = (230, 97, 1), (255, 255, 255)


@dataclass(frozen=True)
class Gaps:
    runs: list[Coverage]  # over the lines asked for, in the scene's numbering
    lacks_margins: bool
    names: list[str]  # of the layers

    @classmethod
    def of(cls, stream: Stream, selection: Selection) -> "Gaps":
        runs = merged(stream.coverage(selection.lines, selection.layers))
        return cls(runs, selection.is_whole and stream.lacks_margins(), stream.layer_names())

    def __bool__(self) -> bool:
        return self.lacks_margins or self.short_lines > 0

    @property
    def short_lines(self) -> int:
        return sum(len(run.lines) for run in self.runs if run.layers < run.expected)

    @property
    def empty_lines(self) -> int:
        return sum(len(run.lines) for run in self.runs if run.layers == 0)

    def __str__(self) -> str:
        if not self.short_lines:
            return "the bytes that stood before and after the samples are missing"
        total = sum(len(run.lines) for run in self.runs)
        return f"{self.short_lines:,} of {total:,} lines lack a layer, and {self.empty_lines:,} have none"

    def report(self) -> dict[str, object]:
        runs = [
            {
                "start": run.lines.start,
                "stop": run.lines.stop,
                "layers": self.names[: run.layers],
                "missing": self.names[run.layers : run.expected],
            }
            for run in self.runs
        ]
        return {"complete": not self, "margins_missing": self.lacks_margins, "lines": runs}

    def write(self, outputs: list[Output], shape: tuple[int, int, int], fields: dict[str, str]) -> None:
        """Fill an output for each of `gap_files`."""
        report, data, header = outputs
        report.write(json.dumps(self.report(), indent=2).encode() + b"\n")
        names = ["nothing", *accumulate(self.names, "{} + {}".format)]
        colours = [(0, 0, 0), *np.linspace(_WHOLE_COLOUR, _PREVIEW_COLOUR, len(self.names), dtype=int)[::-1]]
        mask_fields = {
            "description": "{How many layers each pixel of the partial cube has}",
            "file type": "ENVI Classification",
            "classes": str(len(names)),
            "class names": braced(names),
            "class lookup": braced(np.ravel(colours).tolist()),
        } | map_fields(fields)
        layout = Layout((shape[0], shape[1], 1), np.dtype(np.uint8), "bsq")
        write_envi(data, header, layout, mask_fields, self._mask(shape[1]))

    def _mask(self, samples: int) -> Iterator[np.ndarray]:
        step = _MASK_PIXELS // samples
        for run in self.runs:
            for done in range(0, len(run.lines), step):
                yield np.full((min(step, len(run.lines) - done), samples, 1), run.layers, np.uint8)


def partial_name(target: Path) -> Path:
    """What a cube is called while it is incomplete."""
    return Path(f"{cube_files(target)[0].with_suffix('')}.partial{target.suffix}")


def gap_files(target: Path) -> list[Path]:
    """The report and the mask that stand beside it then."""
    partial = partial_name(target)
    return [partial.with_suffix(".json"), *cube_files(partial.with_suffix(".mask.hdr"))]


def partial_files(target: str | Path) -> list[Path]:
    """All that stands for `target` while it is incomplete, with the cube's files last."""
    partial = partial_name(Path(target))
    return [*gap_files(Path(target)), *mask_files(partial), *cube_files(partial)]
