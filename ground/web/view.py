"""One scene as the page shows it: quicklooks and spectra, from whatever layers have come."""

import threading
from typing import Any

import numpy as np

from ...common.base.text import printable
from ...common.cube.wavelengths import SpectralAxis, rgb_bands
from ..decoder.contents import Coverage
from ..decoder.stream import Stream
from .quicklook import QUICKLOOK_SIDES, THUMBNAIL_SIDES, as_floats, png_of, steps_of

_Strips = dict[tuple[int, int], np.ndarray]  # by first line and number of layers


class View:
    def __init__(self, stream: Stream, version: str, is_arriving: bool, earlier: "View | None") -> None:
        self.version, self.header = version, stream.header
        self._stream, self._is_arriving, self._runs = stream, is_arriving, stream.coverage()
        self._lock = threading.Lock()
        # Of a scene that is arriving, only the strips that have gained a layer are decoded again.
        goes_on = earlier and earlier._is_arriving and earlier.header.pack() == self.header.pack()
        self._drawn: tuple[list[int], _Strips] = earlier._drawn if earlier and goes_on else ([], {})

    def details(self) -> dict[str, Any]:
        fields, bands = self.header.fields, self.header.shape[2]
        return {
            **describe_axis(fields, bands),
            "rgb": rgb_bands(fields, bands),
            "fields": [[printable(key), printable(value, " ")] for key, value in fields.items()],
        }

    def quicklook(self, bands: list[int]) -> bytes:
        with self._lock:
            strips = self._drawn[1] if self._drawn[0] == bands else {}
            picture, strips = self._draw(self.header.shape[0], bands, QUICKLOOK_SIDES, strips)
            self._drawn = bands, strips
        return picture

    def thumbnail(self) -> bytes:
        """Of the first lines only, so that it is cheap however long the scene."""
        lines, samples, bands = self.header.shape
        return self._draw(min(lines, samples), rgb_bands(self.header.fields, bands), THUMBNAIL_SIDES, {})[0]

    def spectrum(self, line: int, sample: int) -> dict[str, Any]:
        if not (0 <= line < self.header.shape[0] and 0 <= sample < self.header.shape[1]):
            return {"values": [], "layers": 0, "expected": 0}  # a frame may reach beyond its scene
        run = next(run for run in self._runs if line in run.lines)
        values = self._read(run, range(line, line + 1), None)[0, sample].tolist() if run.layers else []
        return {"values": values, "layers": run.layers, "expected": run.expected}

    def _read(self, run: Coverage, lines: range, bands: list[int] | None) -> np.ndarray:
        pieces = self._stream.strips(lines=lines, bands=bands, layers=run.layers, threads=1)
        return as_floats(np.concatenate(list(pieces)), self.header.nodata)

    def _draw(
        self, lines: int, bands: list[int], sides: tuple[int, int], known: _Strips
    ) -> tuple[bytes, _Strips]:
        samples = self.header.shape[1]
        down, across = steps_of(lines, samples, sides)
        image = np.full((-(-lines // down), -(-samples // across), 3), np.nan)
        missing, strips = np.zeros(len(image), bool), _Strips()
        for run in self._runs:
            start, stop = run.lines.start, min(run.lines.stop, lines)
            shown = range(start + -start % down, stop)
            if not run.layers and start < stop:
                missing[start // down : -(-stop // down)] = True  # a gap shows, however thin
            elif shown:
                if (key := (start, run.layers)) not in known:
                    known[key] = self._read(run, shown, bands)[::down, ::across].copy()
                strips[key] = known[key]
                image[shown.start // down :][: len(strips[key])] = strips[key]
        return png_of(image, missing), strips


def describe_axis(fields: dict[str, str], bands: int) -> dict[str, Any]:
    axis = SpectralAxis.of(fields, bands)
    return {"axis": axis.values.tolist(), "axis_label": axis.label, "breaks": axis.breaks.tolist()}
