"""Checking a stream through and through: every packet, and every strip as it decodes."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..common.base.ranged import StorageOptions
from ..common.base.threads import Workers
from ..common.container.packets import Kind
from ..common.container.tiling import Strip
from ..common.errors import StreamError
from .decoder.contents import Coverage, merged
from .decoder.stream import Stream
from .files import Sources, reading_stream


@dataclass(frozen=True)
class Verdict:
    lost: list[Coverage]  # the lines that lack a layer, or cannot be decoded
    faults: list[str]  # all else that is wrong

    @property
    def whole(self) -> bool:
        return not (self.lost or self.faults)


def verify(
    sources: Sources,
    *,
    threads: int | None = None,
    progress: Callable[[int], None] | None = None,
    storage_options: StorageOptions = None,
) -> Verdict:
    """A stream that cannot even be opened raises."""
    # In a mapped file, a sector that cannot be read would kill the process.
    with reading_stream(sources, storage_options, mapped=False) as stream:
        faults: dict[str, None] = {}
        has_model = not stream.lacks_model()

        def decode(each: tuple[Coverage, Strip | None]) -> Coverage:
            run, strip = each
            if not (strip and has_model):
                return replace(run, layers=0)
            try:
                deque(stream.strips(lines=run.lines, partial=True, threads=1), maxlen=0)
            except StreamError as error:
                faults[str(error)] = None
                return replace(run, layers=0)
            return stream.coverage(run.lines)[0]

        runs = []
        with Workers(threads) as workers:
            for run in workers.stream(decode, stream.fetched_runs(range(stream.tiling.lines))):
                runs.append(run)
                if progress:
                    progress(len(run.lines))
        lost = [run for run in merged(runs) if run.layers < run.expected]
        return Verdict(lost, [*faults, *_other_faults(stream, bool(lost))])


def _other_faults(stream: Stream, has_lost: bool) -> list[str]:
    flaws, stray = stream.packets.flaws(), stream.packets.stray_bytes()
    stream.packets.check(flaws)
    faults = {
        "its model is missing": stream.lacks_model(),
        "the bytes that stood before and after the samples are missing": stream.lacks_margins(),
        "a companion frame is damaged": any(
            key.kind == Kind.FRAME and not stream.packets.has(key) for key in flaws
        ),
    }
    found = [fault for fault, holds in faults.items() if holds]
    if (flaws or stray) and not (found or has_lost):
        return ["it is damaged, but no line is lost yet. `cubelink cut --rate 99` writes a sound copy."]
    return found
