"""A stream opened for reading. numba is not loaded until samples are decoded."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ...common.base.threads import Workers
from ...common.container.header import Header
from ...common.container.models import hash_of, shipped_names
from ...common.container.packet_set import PacketSet, Source
from ...common.container.packets import MARGINS_KEY, MODEL_KEY, SCENE_KEY, Key, Kind, Layer
from ...common.container.parts import unpack
from ...common.container.segment_header import SegmentHeader
from ...common.cube.interleave import AXES, empty_cube
from ...common.cube.nodata import missing_sample
from ...common.errors import IncompleteError, ModelError, OptionError, OutputError
from .selection import Bands, Lines, Selection

if TYPE_CHECKING:
    from ...common.codec.model import Model
    from .strip import SegmentDecoder


@dataclass(frozen=True)
class Coverage:
    """How many layers a run of lines has, counted from the preview, and how many it should have."""

    lines: range
    layers: int
    expected: int


@dataclass(frozen=True)
class Summary:
    model: str
    size: int  # bytes, all told
    model_bytes: int  # of a model that travels in the stream
    layer_bytes: tuple[int, int, int]
    lossless: bool
    snr: float | None  # dB, of the whole stream; None if it is lossless, has an error bound, or is incomplete
    complete: bool


@dataclass(frozen=True)
class _Job:
    lines: range  # of a strip
    decoder: "SegmentDecoder | None"
    bodies: list[memoryview]


class Stream:
    """One scene's packets, in any order, from one or more buffers or files."""

    def __init__(self, *sources: Source) -> None:
        self._shares = PacketSet(*sources)
        self.header = Header.unpack(self._shares.body(SCENE_KEY) or b"")
        self._segments = [segment for segment in self._shares.segments if segment < self.header.segments]

    def _outline(self, segment: int) -> SegmentHeader:
        """As its mode has it, if the segment's own is missing."""
        body = self._shares.body(Key(Layer.PREVIEW, segment, Kind.BASIS))
        usual = {"lossless": 3, "max_error": 3, "sampling_rate": 1}.get(self.header.fidelity.mode, 2)
        return SegmentHeader(usual, 0, 0) if body is None else SegmentHeader.unpack(body)

    def _bases(self, segment: int, most: int) -> list[memoryview]:
        return self._shares.layers(segment, Kind.BASIS, 0, min(most, self._outline(segment).layers))

    def _runs(self, segment: int, lines: range, most: int) -> Iterator[Coverage]:
        bases, expected = len(self._bases(segment, most)), min(most, self._outline(segment).layers)
        for strip, own in enumerate(self.header.strips(segment)):
            if own.start < lines.stop and lines.start < own.stop:
                yield Coverage(own, len(self._shares.layers(segment, Kind.STRIP, strip, bases)), expected)

    def coverage(self) -> list[Coverage]:
        """Runs of lines that cover the scene. It reads and checks every packet."""
        lines, runs = range(self.header.shape[0]), []
        nothing = Coverage(lines, 0, self._outline(self.header.segments).layers)
        for run in (run for segment in self._segments for run in self._runs(segment, lines, len(Layer))):
            if nothing.lines.start < run.lines.start:
                runs.append(replace(nothing, lines=range(nothing.lines.start, run.lines.start)))
            runs.append(run)
            nothing = replace(nothing, lines=lines[run.lines.stop :])
        return [*runs, nothing] if nothing.lines else runs

    def summary(self) -> Summary:
        sizes, outlines = self._shares.sizes(), [self._outline(segment) for segment in self._segments]
        layers = [
            sum(size for key, size in sizes.items() if key.layer == layer and key != MODEL_KEY)
            for layer in Layer
        ]
        shipped = shipped_names().get(self.header.model)
        complete = all(run.layers == run.expected for run in self.coverage()) and not self._lacks_margins()
        complete &= bool(shipped) or MODEL_KEY in sizes
        bounded = self.header.fidelity.mode == "max_error"
        lossless = not bounded and {outline.layers for outline in outlines} == {len(Layer)}
        power, error = sum(outline.power for outline in outlines), sum(outline.error for outline in outlines)
        known = complete and not bounded and not lossless
        return Summary(
            f"{shipped or 'custom'} ({self.header.model.hex()})",
            sum(sizes.values()),
            sizes.get(MODEL_KEY, 0),
            (layers[0], layers[1], layers[2]),
            lossless,
            10 * (math.log10(power) - math.log10(error)) if known and power and error else None,
            complete,
        )

    def _lacks_margins(self) -> bool:
        return self.header.has_margins and self._shares.body(MARGINS_KEY) is None

    def margins(self) -> tuple[bytes, bytes]:
        """The source file's bytes before and after its samples. Empty unless they were kept and arrived."""
        body = self._shares.body(MARGINS_KEY)
        before, after = (b"", b"") if body is None else unpack(body, bytes, bytes)
        return before, after

    def _model(self) -> "Model":
        from ...common.codec.model import read_model, shipped_model

        if name := shipped_names().get(self.header.model):
            return shipped_model(name)
        body = self._shares.body(MODEL_KEY)
        if body is None or hash_of(body) != self.header.model:
            raise ModelError(
                f"the stream needs model {self.header.model.hex()}, which is neither in it nor in this "
                "release: its packet was lost, or cubelink needs an upgrade"
            )
        return read_model(bytes(body))

    def _span(self, lines: range) -> range:
        size = len(self.header.segment_lines(0))
        return range(lines.start // size, (lines.stop - 1) // size + 1)

    def _check(self, selection: Selection, layers: int) -> None:
        for segment in self._span(selection.lines):
            for run in self._runs(segment, selection.lines, layers):
                if run.layers < run.expected:
                    raise IncompleteError(
                        f"the stream is cut short or damaged: lines {run.lines.start}:{run.lines.stop} "
                        f"lack their {Layer(run.layers).name.lower()}"
                    )
        if selection.is_whole and layers == len(Layer) and self._lacks_margins():
            raise IncompleteError("the stream is cut short or damaged: it lacks the bytes around the samples")

    def _jobs(self, lines: range, layers: int) -> Iterator[_Job]:
        from .strip import SegmentDecoder

        for segment in self._span(lines):
            bases = self._bases(segment, layers)
            decoder = SegmentDecoder(self.header, self._model(), bases) if bases else None
            for strip, own in enumerate(self.header.strips(segment)):
                if own.start < lines.stop and lines.start < own.stop:
                    yield _Job(own, decoder, self._shares.layers(segment, Kind.STRIP, strip, len(bases)))

    def _piece(
        self, job: _Job, selection: Selection, interleave: str, whole: np.ndarray | None
    ) -> np.ndarray:
        """A strip's part of the selection. If there is a `whole` selection, it is put there."""
        lines, bands = selection.lines, selection.bands
        start, stop = max(job.lines.start, lines.start), min(job.lines.stop, lines.stop)
        target = None if whole is None else whole[start - lines.start : stop - lines.start]
        if target is not None and len(target) == len(job.lines) and bands is None:
            strip = target
        else:
            strip = empty_cube((len(job.lines), *self.header.shape[1:]), self.header.dtype, interleave)
        if job.decoder and job.bodies:
            job.decoder.decode(job.bodies, strip)
        else:
            strip[:] = missing_sample(self.header.nodata, strip.dtype)
        if strip is target or (target is None and stop - start == len(strip) and bands is None):
            return strip
        if target is None:
            target = empty_cube((stop - start, *selection.shape[1:]), strip.dtype, interleave)
        target[:] = strip[start - job.lines.start : stop - job.lines.start, :, bands or slice(None)]
        return target

    def _pieces(
        self,
        selection: Selection,
        layers: int,
        threads: int | None,
        interleave: str,
        whole: np.ndarray | None = None,
    ) -> Iterator[np.ndarray]:
        with Workers(threads) as workers:
            jobs = self._jobs(selection.lines, layers)
            yield from workers.stream(lambda job: self._piece(job, selection, interleave, whole), jobs)

    def strips(
        self,
        *,
        lines: Lines | None = None,
        bands: Bands | None = None,
        layers: int = len(Layer),
        partial: bool = False,
        threads: int | None = None,
        interleave: str = "bip",
    ) -> Iterator[np.ndarray]:
        """The cube from top to bottom in bounded pieces of (lines, samples, bands).

        Each piece lies in memory in the order of `interleave`, with the header's byte order.
        """
        if layers not in range(1, len(Layer) + 1) or interleave not in AXES:
            raise OptionError(
                f"layers must be 1 to {len(Layer)}, and the interleave one of {', '.join(AXES)}"
            )
        selection = Selection.of(self.header.shape, lines, bands, layers == 1)
        if not partial:
            self._check(selection, layers)
        return self._pieces(selection, layers, threads, interleave)

    def read(
        self,
        *,
        lines: Lines | None = None,
        bands: Bands | None = None,
        preview: bool = False,
        partial: bool = False,
        threads: int | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> np.ndarray:
        """The cube, or a part of it, as one C-contiguous array."""
        selection = Selection.of(self.header.shape, lines, bands, preview)
        if not partial:
            self._check(selection, selection.layers)
        try:
            cube = np.empty(selection.shape, self.header.dtype)
        except (MemoryError, ValueError):
            raise OutputError(
                f"a cube of {selection.shape} does not fit in memory: decode some lines, or to a file"
            ) from None
        for piece in self._pieces(selection, selection.layers, threads, "bip", cube):
            if progress:
                progress(len(piece))
        return cube


def decode(
    data: Source,
    *,
    lines: Lines | None = None,
    bands: Bands | None = None,
    preview: bool = False,
    partial: bool = False,
    threads: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> np.ndarray:
    """A stream as a cube of (lines, samples, bands). An incomplete one raises, unless `partial` is set."""
    return Stream(data).read(
        lines=lines, bands=bands, preview=preview, partial=partial, threads=threads, progress=progress
    )
