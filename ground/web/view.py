"""One scene as the page shows it: quicklooks and spectra, from whatever layers have come."""

import threading
from typing import Any

import numpy as np

from ...common.base.text import printable
from ...common.container.packets import MAX_LAYERS
from ...common.cube.wavelengths import SpectralAxis, rgb_bands
from ..decoder.stream import Stream
from .curves import Curve
from .quicklook import QUICKLOOK_SIDES, THUMBNAIL_SIDES, as_floats, png_of, steps_of

_Strips = dict[tuple[int, int], np.ndarray]  # by first line and number of layers


class View:
    def __init__(self, stream: Stream, version: str, is_arriving: bool, earlier: "View | None") -> None:
        self.version, self.header = version, stream.header
        self._stream, self._is_arriving, self._runs = stream, is_arriving, stream.coverage()
        self._axis = SpectralAxis.of(self.header.fields, self.header.shape[2])
        self._lock = threading.Lock()
        # Of a scene that is arriving, only the strips that have gained a layer are decoded again.
        goes_on = earlier and earlier._is_arriving and earlier.header.pack() == self.header.pack()
        self._drawn: tuple[list[int], _Strips] = earlier._drawn if earlier and goes_on else ([], {})

    def details(self) -> dict[str, Any]:
        fields = [
            [printable(key), "\n".join(map(printable, value.expandtabs().splitlines()))]
            for key, value in self.header.fields.items()
        ]
        rgb = rgb_bands(self.header.fields, self.header.shape[2])
        return {
            "axis": self._axis.values.tolist(),
            "axis_label": self._axis.label,
            "rgb": rgb,
            "fields": fields,
        }

    def quicklook(self, bands: list[int], layers: int, shows_mask: bool) -> bytes:
        with self._lock:
            strips = self._drawn[1] if self._drawn[0] == bands else {}
            image, missing, strips = self._draw(self.header.shape[0], bands, layers, QUICKLOOK_SIDES, strips)
            self._drawn = bands, strips
        return png_of(image[..., :3], missing, image[..., 3] > 0 if shows_mask else None)

    def thumbnail(self) -> bytes:
        """Of the first lines only, so that it is cheap however long the scene."""
        lines, samples, bands = self.header.shape
        rgb = rgb_bands(self.header.fields, bands)
        image, missing, _ = self._draw(min(lines, samples), rgb, MAX_LAYERS, THUMBNAIL_SIDES, {})
        return png_of(image[..., :3], missing)

    def curve(self, line: int, sample: int, layers: int) -> Curve | None:
        if not (0 <= line < self.header.shape[0] and 0 <= sample < self.header.shape[1]):
            return None  # a frame may reach beyond its scene
        run = next(run for run in self._runs if line in run.lines)
        layers = min(layers, run.layers)
        values = self._read(range(line, line + 1), None, layers)[0, sample] if layers else np.empty(0)
        curve = Curve.of("measured", line, sample, self._axis, values)
        if layers and self._stream.mask(lines=(line, line + 1), partial=True)[0, sample]:
            curve.remark = "masked: preview only"
        elif layers < run.expected:
            curve.remark = f"{layers} of {run.expected} layers"
        return curve

    def _read(self, lines: range, bands: list[int] | None, layers: int) -> np.ndarray:
        pieces = self._stream.strips(lines=lines, bands=bands, layers=layers, threads=1)
        return as_floats(np.concatenate(list(pieces)), self.header.nodata)

    def _draw(
        self, lines: int, bands: list[int], layers: int, sides: tuple[int, int], known: _Strips
    ) -> tuple[np.ndarray, np.ndarray, _Strips]:
        """Three bands and the mask, the rows that are missing, and what was decoded for them."""
        samples = self.header.shape[1]
        down, across = steps_of(lines, samples, sides)
        image = np.full((-(-lines // down), -(-samples // across), 4), np.nan)
        missing, strips = np.zeros(len(image), bool), _Strips()
        for run in self._runs:
            start, stop = run.lines.start, min(run.lines.stop, lines)
            shown = range(start + -start % down, stop)
            if not run.layers and start < stop:
                missing[start // down : -(-stop // down)] = True  # a gap shows, however thin
            elif shown:
                if (key := (start, min(run.layers, layers))) not in known:
                    planes = self._read(shown, bands, key[1]), self._stream.mask(lines=shown, partial=True)
                    known[key] = np.dstack([plane[::down, ::across] for plane in planes])
                strips[key] = known[key]
                image[shown.start // down :][: len(strips[key])] = strips[key]
        return image, missing, strips
