"""What a set of packets holds of its scene. Nothing here decodes a sample."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import Self

from ...common.base.ranged import FETCH_BYTES, Source, StorageOptions
from ...common.container.extent import Cut, End
from ...common.container.header import Header
from ...common.container.models import shipped_names
from ...common.container.packet_set import PacketSet
from ...common.container.packets import (
    CUT_KEY,
    END_KEY,
    MARGINS_KEY,
    MAX_LAYERS,
    MODEL_KEY,
    SCENE_KEY,
    Key,
    Kind,
)
from ...common.container.parts import unpack
from ...common.container.segment_header import MODEL_PATTERN, SegmentHeader
from ...common.container.tiling import Strip, overlap
from ...common.cube.fields import CUT_FIELD
from ...common.errors import IncompleteError, check_stream
from ...common.fidelity import Fidelity
from .quality import Quality, Stated
from .selection import Selection


@dataclass(frozen=True)
class Coverage:
    """How many layers a run of lines has, counted from the preview, and how many it should have."""

    lines: range
    layers: int
    expected: int

    def check(self) -> None:
        if self.layers < self.expected:
            raise IncompleteError(
                f"the stream is cut short or damaged: lines {self.lines.start}:{self.lines.stop} "
                f"have {self.layers} of their {self.expected} layers"
            )


def merged(runs: Iterable[Coverage]) -> list[Coverage]:
    """With neighbours that are alike as one."""
    groups = (list(group) for _, group in groupby(runs, lambda run: (run.layers, run.expected)))
    return [replace(own[0], lines=range(own[0].lines.start, own[-1].lines.stop)) for own in groups]


@dataclass(frozen=True)
class Summary:
    model: str
    size: int  # bytes, all told
    model_bytes: int  # of a model that travels in the stream
    frame_bytes: int
    trailer_bytes: int
    layer_bytes: tuple[int, ...]
    lossless: bool
    snr: float | None  # dB, of the whole stream; None if it is lossless, incomplete or not stated
    complete: bool
    checked: bool  # every packet was read, and none was taken on the word of an index

    @property
    def cube_bytes(self) -> int:
        """By which the rate and the ratio go."""
        return self.size - self.frame_bytes


class Contents:
    """One scene's packets, in any order, from one or more buffers, files or URLs."""

    def __init__(self, *sources: Source, storage_options: StorageOptions = None, mapped: bool = True) -> None:
        self.packets = PacketSet(*sources, storage_options=storage_options, mapped=mapped)
        self._segment_headers: dict[int, SegmentHeader | None] = {}
        self.coded_header = header = self._with_length(Header.unpack(self.packets.body(SCENE_KEY) or b""))
        self.tiling, self.cut = header.tiling, self._read_cut()
        # What the stream is now, where `coded_header` says what it was coded as.
        fidelity = Fidelity.of(rate=self.cut.rate) if self.cut else header.fidelity
        self.header = replace(header, fidelity=fidelity, has_margins=header.has_margins and not self.cut)
        previews = sorted(key for key in self.packets.sizes if key.layer == 0 and self._is_inside(key))
        self._segments = [key.segment for key in previews if key == Key(0, key.segment, Kind.BASIS)]
        self._strips = {
            segment: [key.strip for key in keys if key.kind == Kind.STRIP]
            for segment, keys in groupby(previews, lambda key: key.segment)
        }
        if len(sources) > 1:  # so that shares of two scenes are refused at once
            self.quality()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the files. A file object that was given stays open."""
        self.packets.close()

    def _is_inside(self, key: Key) -> bool:
        return key.strip * self.tiling.strip_lines < len(self.tiling.segment_lines(key.segment))

    def _with_length(self, header: Header) -> Header:
        """A live scene may end early. While that is unknown, it lacks one strip more than has been seen."""
        lines, promised, tiling = header.shape[0], header.shape[0], header.tiling
        if (body := self.packets.body(END_KEY)) is not None:
            lines = End.unpack(body).lines
            check_stream(lines <= promised, "the scene ends after its last line")
        elif header.is_live:
            last = min(max(key.segment for key in self.packets.sizes), tiling.segments - 1)
            own, stated = tiling.segment_lines(last), self._read_segment_header(last)
            if not (stated and 0 < stated.lines < len(own)):
                return replace(
                    header, shape=(min(own.stop + tiling.strip_lines, promised), *header.shape[1:])
                )
            lines = own.start + stated.lines
        mark = {CUT_FIELD: f"lines 0:{lines} of {promised}"} if lines < promised else {}
        return replace(header, shape=(lines, *header.shape[1:]), fields=header.fields | mark)

    def _read_cut(self) -> Cut | None:
        """Beside a share with later layers, a cut stream is only another share."""
        if (body := self.packets.body(CUT_KEY)) is None:
            return None
        cut = Cut.unpack(body)
        has_more = any(key.kind == Kind.STRIP and key.layer >= cut.layers for key in self.packets.sizes)
        return None if has_more else cut

    def _read_segment_header(self, segment: int) -> SegmentHeader | None:
        body = self.packets.body(Key(0, segment, Kind.BASIS))
        return None if body is None else SegmentHeader.split(body, self.packets.version)[0]

    def segment_header(self, segment: int) -> SegmentHeader | None:
        if segment not in self._segment_headers:
            header = self._read_segment_header(segment) if segment < self.tiling.segments else None
            if header and self.packets.version > 1:
                self._check_place(segment, header)
            self._segment_headers[segment] = header
        return self._segment_headers[segment]

    def _check_place(self, segment: int, header: SegmentHeader) -> None:
        """Each segment names the first and the one before it, so a whole scene is one chain."""
        if segment:
            self.packets.expect_tag(0, int.from_bytes(header.scene_id, "little"))
            self.packets.expect_tag(segment - 1, int.from_bytes(header.previous_tag, "little"))
        check_stream(header.lines == len(self.tiling.segment_lines(segment)), "a segment has other lines")
        check_stream((header.pattern or 0) <= segment, "a segment names a later one's pattern")

    def _coded_layers(self, segment: int) -> tuple[int, bool]:
        """And whether the last is a residual. As the scene's header has it, if the segment's is missing."""
        if header := self.segment_header(segment):
            return header.layers, header.has_residual
        mode, rates = self.coded_header.fidelity.mode, self.coded_header.rates
        return len(rates) + 1 if rates else mode.layers, mode.has_residual

    def expected_layers(self, segment: int) -> int:
        return min(self._coded_layers(segment)[0], self.cut.layers if self.cut else MAX_LAYERS)

    def has_residual(self, segment: int) -> bool:
        """In its last layer, as the stream now is."""
        return self._coded_layers(segment) == (self.expected_layers(segment), True)

    def layer_names(self) -> list[str]:
        """Of the layers of the segment that has most."""
        segments = list(filter(self.segment_header, self._segments))
        if len(segments) < self.tiling.segments:
            segments.append(self.tiling.segments)  # which stands for any that is absent
        count, has_residual = max((self.expected_layers(each), self.has_residual(each)) for each in segments)
        names = ["preview", "observations", *(f"observations {layer}" for layer in range(2, count))][:count]
        return [*names[:-1], "residual"] if has_residual else names

    def shared_keys(self, segment: int) -> list[list[Key]]:
        """For each layer, the packets that a segment's strips need beside their own. The basis is last."""
        keys = [[Key(layer, segment, Kind.BASIS)] for layer in range(self.expected_layers(segment))]
        if (header := self.segment_header(segment)) and header.pattern not in (None, MODEL_PATTERN):
            for layer, own in enumerate(keys[: header.pattern_layers]):
                own.insert(0, Key(layer, header.pattern or 0, Kind.PATTERN))
        return keys

    def keys_of(self, strip: Strip, layers: int) -> list[Key]:
        """All that the first layers of a strip are decoded from."""
        shared = self.shared_keys(strip.segment)[:layers]
        return [key for layer, keys in enumerate(shared) for key in (*keys, strip.key(layer))]

    def runs(self, lines: range, most: int = MAX_LAYERS) -> Iterator[tuple[Coverage, Strip | None]]:
        """A run for each strip that is listed, and for the lines between. A strip may turn out damaged."""
        span, done, has = self.tiling.segments_of(lines), lines.start, self.packets.has
        usual = min(most, self.expected_layers(self.tiling.segments))
        for segment in self._segments[bisect_left(self._segments, span.start) :]:
            if segment not in span:
                break
            own, shared = overlap(self.tiling.segment_lines(segment), lines), self.shared_keys(segment)[:most]
            if done < own.start:
                yield Coverage(range(done, done := own.start), 0, usual), None
            ready = range(len(list(takewhile(lambda keys: all(map(has, keys)), shared))))
            for strip in (self.tiling.strip(segment, number) for number in self._strips[segment]):
                if part := overlap(strip.lines, own):
                    if done < part.start:
                        yield Coverage(range(done, part.start), 0, len(shared)), None
                    layers = len(list(takewhile(has, map(strip.key, ready))))
                    yield Coverage(part, layers, len(shared)), strip
                    done = part.stop
            if done < own.stop:
                yield Coverage(range(done, done := own.stop), 0, len(shared)), None
        if done < lines.stop:
            yield Coverage(range(done, lines.stop), 0, usual), None

    def fetched_runs(self, lines: range, most: int = MAX_LAYERS) -> Iterator[tuple[Coverage, Strip | None]]:
        """The same, with their packets fetched a batch ahead."""
        return self.packets.fetching(
            self.runs(lines, most), lambda each: self.keys_of(each[1], each[0].layers) if each[1] else []
        )

    def coverage(self, lines: range | None = None, most: int = MAX_LAYERS) -> list[Coverage]:
        """Runs that cover the scene, or some lines and their first layers. It checks all that they need."""
        lines = lines or range(self.tiling.lines)
        strips = (strip for _, strip in self.runs(lines, most) if strip)
        self.packets.check({key for strip in strips for key in self.keys_of(strip, most)})
        return [run for run, _ in self.runs(lines, most)]

    def check(self, selection: Selection) -> None:
        """Refuse what is known to be incomplete, before any work."""
        if self.packets.is_ranged:  # a segment's header then comes with the previews beside it
            first = self.tiling.strips_of(selection.lines[: len(self.tiling.segment_lines(0))])
            self.packets.fetch(key for own in first for key in (Key(0, own.segment, Kind.BASIS), own.key(0)))
        for run, _ in self.runs(selection.lines, selection.layers):
            run.check()
        if selection.is_whole and self.lacks_margins():
            raise IncompleteError("the stream is cut short or damaged: it lacks the bytes around the samples")

    def quality(self) -> Quality:
        is_bounded = self.coded_header.fidelity.mode.is_bounded
        segments = [
            Stated(
                header,
                len(self.tiling.segment_lines(segment)),
                self.expected_layers(segment),
                self.has_residual(segment) and not is_bounded,
            )
            for segment in self._segments
            if (header := self.segment_header(segment))
        ]
        return Quality(segments, self.header.shape[2])

    def summary(self, thorough: bool = True) -> Summary:
        """Unless it is `thorough`, a large stream that lies afar is not fetched only to be checked."""
        checked = thorough or not self.packets.is_ranged or sum(self.packets.sizes.values()) <= FETCH_BYTES
        if checked:
            self.packets.check(self.packets.sizes)
        sizes = {key: size for key, size in self.packets.sizes.items() if self.packets.has(key)}
        coverage = [run for run, _ in self.runs(range(self.tiling.lines))]
        layers = [0] * len(self.layer_names())
        apart = dict.fromkeys((Kind.MODEL, Kind.FRAME, Kind.PARITY, Kind.INDEX), 0)
        for key, size in sizes.items():
            if key.kind in apart:
                apart[Kind(key.kind)] += size
            else:
                layers[min(key.layer, len(layers) - 1)] += size
        shipped = shipped_names().get(self.header.model)
        complete = all(run.layers == run.expected for run in coverage) and not self.lacks_margins()
        complete &= not self.lacks_model()
        quality = self.quality()
        return Summary(
            f"{shipped or 'custom'} ({self.header.model.hex()})",
            sum(sizes.values()),
            apart[Kind.MODEL],
            apart[Kind.FRAME],
            apart[Kind.PARITY] + apart[Kind.INDEX],
            tuple(layers),
            bool(quality.segments)
            and all(each.is_exact and not each.header.masked for each in quality.segments),
            quality.snr(MAX_LAYERS) if complete else None,
            complete,
            checked,
        )

    def lacks_model(self) -> bool:
        return self.header.model not in shipped_names() and self.packets.body(MODEL_KEY) is None

    def lacks_margins(self) -> bool:
        return self.header.has_margins and self.packets.body(MARGINS_KEY) is None

    def margins(self) -> tuple[bytes, bytes]:
        """The source file's bytes before and after its samples. Empty unless they were kept and arrived."""
        body = self.packets.body(MARGINS_KEY) if self.header.has_margins else None
        before, after = (b"", b"") if body is None else unpack(body, bytes, bytes)
        return before, after
