"""What a set of packets holds of its scene. Nothing here decodes a sample."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...common.container.extent import End
from ...common.container.header import Header
from ...common.container.models import shipped_names
from ...common.container.packet_set import PacketSet, Source
from ...common.container.packets import END_KEY, MARGINS_KEY, MAX_LAYERS, MODEL_KEY, SCENE_KEY, Key, Kind
from ...common.container.parts import unpack
from ...common.container.segment_header import SegmentHeader
from ...common.container.tiling import Strip, Tiling, overlap
from ...common.cube.fields import CUT_FIELD
from ...common.errors import IncompleteError, check_stream
from .selection import Selection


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
    frame_bytes: int
    layer_bytes: tuple[int, ...]
    lossless: bool
    snr: float | None  # dB, of the whole stream; None if it is lossless, has an error bound, or is incomplete
    complete: bool


class Contents:
    """One scene's packets, in any order, from one or more buffers or files."""

    def __init__(self, *sources: Source) -> None:
        self.packets = PacketSet(*sources)
        self.header = header = self._read_header()
        self.tiling = Tiling(header.shape[0], header.strip_lines, header.segment_strips)
        self._segments = [segment for segment in self.packets.segments if segment < self.tiling.segments]

    def _read_header(self) -> Header:
        header = Header.unpack(self.packets.body(SCENE_KEY) or b"")
        if (body := self.packets.body(END_KEY)) is None:
            return header
        lines, promised = End.unpack(body).lines, header.shape[0]
        check_stream(lines <= promised, "the scene ends after its last line")
        fields = header.fields | {CUT_FIELD: f"lines 0:{lines} of {promised}"}
        return replace(header, shape=(lines, *header.shape[1:]), fields=fields)

    def segment_header(self, segment: int) -> SegmentHeader:
        """As its mode has it, if the segment's own is missing."""
        body = self.packets.body(Key(0, segment, Kind.BASIS))
        usual = {"lossless": 3, "max_error": 3, "sampling_rate": 1}.get(self.header.fidelity.mode, 2)
        return SegmentHeader(usual, 0, 0) if body is None else SegmentHeader.unpack(body)

    def expected_layers(self, segment: int) -> int:
        return self.segment_header(segment).layers

    def bases(self, segment: int, most: int) -> list[memoryview]:
        """Of the layers from the preview on for which the segment has all that its strips share."""
        return self.packets.layers(segment, Kind.BASIS, 0, min(most, self.expected_layers(segment)))

    def bodies(self, strip: Strip, most: int) -> list[memoryview]:
        return self.packets.layers(strip.segment, Kind.STRIP, strip.number, most)

    def coverage(self) -> list[Coverage]:
        """Runs of lines that cover the scene. It reads and checks every packet."""
        return list(self.runs(range(self.tiling.lines), MAX_LAYERS))

    def runs(self, lines: range, most: int) -> Iterator[Coverage]:
        """The same for some lines and their first layers: a run for each strip, or for absent segments."""
        span, done = self.tiling.segments_of(lines), lines.start
        usual = min(most, self.expected_layers(self.tiling.segments))
        for segment in self._segments[bisect_left(self._segments, span.start) :]:
            if segment not in span:
                break
            own = overlap(self.tiling.segment_lines(segment), lines)
            if done < own.start:
                yield Coverage(range(done, own.start), 0, usual)
            bases, expected = len(self.bases(segment, most)), min(most, self.expected_layers(segment))
            for strip in self.tiling.strips_of(own):
                yield Coverage(overlap(strip.lines, lines), len(self.bodies(strip, bases)), expected)
            done = own.stop
        if done < lines.stop:
            yield Coverage(range(done, lines.stop), 0, usual)

    def check(self, selection: Selection, layers: int) -> None:
        for run in self.runs(selection.lines, layers):
            if run.layers < run.expected:
                raise IncompleteError(
                    f"the stream is cut short or damaged: lines {run.lines.start}:{run.lines.stop} "
                    f"have {run.layers} of their {run.expected} layers"
                )
        if selection.is_whole and layers == MAX_LAYERS and self.lacks_margins():
            raise IncompleteError("the stream is cut short or damaged: it lacks the bytes around the samples")

    def summary(self) -> Summary:
        sizes, headers = self.packets.sizes(), [self.segment_header(segment) for segment in self._segments]
        coverage = self.coverage()
        layers = [0] * max(run.expected for run in coverage)
        for key, size in sizes.items():
            if key.kind not in (Kind.MODEL, Kind.FRAME):
                layers[min(key.layer, len(layers) - 1)] += size
        shipped = shipped_names().get(self.header.model)
        complete = all(run.layers == run.expected for run in coverage) and not self.lacks_margins()
        complete &= bool(shipped) or MODEL_KEY in sizes
        bounded = self.header.fidelity.mode == "max_error"
        lossless = not bounded and {header.layers for header in headers} == {3}
        power, error = sum(header.power for header in headers), sum(header.error for header in headers)
        known = complete and not bounded and not lossless
        return Summary(
            f"{shipped or 'custom'} ({self.header.model.hex()})",
            sum(sizes.values()),
            sizes.get(MODEL_KEY, 0),
            sum(size for key, size in sizes.items() if key.kind == Kind.FRAME),
            (*layers, 0, 0)[: max(len(layers), 3)],
            lossless,
            10 * (math.log10(power) - math.log10(error)) if known and power and error else None,
            complete,
        )

    def lacks_margins(self) -> bool:
        return self.header.has_margins and self.packets.body(MARGINS_KEY) is None

    def margins(self) -> tuple[bytes, bytes]:
        """The source file's bytes before and after its samples. Empty unless they were kept and arrived."""
        body = self.packets.body(MARGINS_KEY)
        before, after = (b"", b"") if body is None else unpack(body, bytes, bytes)
        return before, after
