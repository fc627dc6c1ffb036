"""What `send` does: it opens a spool, has it filled, and lets a downlink empty it."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ...common.base.hashing import digest
from ...common.errors import LinkError, OptionError
from ...common.link.messages import Cause
from ...common.link.orders import matches
from ..ingest.ingest import Intake
from ..ingest.instrument import Instrument
from ..ingest.sources import FileOptions, Source, name_of
from ..ingest.watch import Watch
from ..settings import LINK_LAYERS, Settings
from ..spool.notes import default_spools
from ..spool.records import Arrival
from ..spool.spool import DEFAULT_LIMIT, Spool, WhenFull
from .filling import Filling

Progress = Callable[[float], None]  # is told now and then how many scenes have arrived, with fractions


class Downlink(Protocol):
    @property
    def names(self) -> Sequence[str]:
        """Of where it sends to."""

    def prepare(self, spool: Spool, on_arrival: Callable[[Arrival], None]) -> None:
        """Before the spool is filled."""

    def transmit(
        self, spool: Spool, filling: Filling, on_arrival: Callable[[Arrival], None], progress: Progress
    ) -> None: ...


@dataclass(frozen=True)
class Request:
    files: Sequence[Path] = ()
    folders: Sequence[Path] = ()  # to watch
    header: Path | None = None  # of the lines on standard input
    name: str | None = None  # of their scene
    settings: Settings = field(default_factory=lambda: Settings(layers=LINK_LAYERS))
    reading: FileOptions = field(default_factory=FileOptions)
    spool: Path | None = None
    limit: int = DEFAULT_LIMIT
    priority: Sequence[str] = ()
    when_full: WhenFull = WhenFull.WAIT


def send(
    request: Request,
    link: Downlink,
    on_arrival: Callable[[Arrival], None] = lambda arrival: None,
    showing: Callable[[int | None], AbstractContextManager[Progress]] = lambda _: nullcontext(lambda _: None),
) -> bool:
    """Run until the link has done with every input; with a watched folder, for ever.

    Returns False if a scene was cut, thinned or dropped. `showing` is given the number of scenes, if known.
    """
    folder, causes = request.spool or default_spool(request, link.names), set()

    def note(arrival: Arrival) -> None:
        causes.update([arrival.shortfall.cause] if arrival.shortfall else [])
        on_arrival(arrival)

    patterns = priority_patterns(request.priority, request.files, exhaustive=False)
    with closing(Spool(folder, request.limit, patterns, request.when_full)) as spool:
        try:
            link.prepare(spool, note)
            intake = Intake(spool, request.settings, request.reading)
            for file in request.files:
                intake.files.check(file)
                intake.offer(file)
            instrument = Instrument(0, request.header, request.name, intake) if request.header else None
            filling = Filling(
                intake, [Watch(each, request.reading, folder) for each in request.folders], instrument
            )
            priority_patterns(
                request.priority, request.files, exhaustive=not (filling.is_live or spool.scenes)
            )
            scenes = None if filling.is_live else max(len(request.files), len(spool.scenes))
            with showing(scenes) as progress, filling:
                link.transmit(spool, filling, note, progress)
        except sqlite3.Error as error:
            raise LinkError(f"cannot write to the spool {folder}: {error}") from None
        finally:
            if not request.spool and spool.close_if_spent():
                shutil.rmtree(folder)
    if intake.failures or Cause.LOST in causes:
        raise LinkError("not everything could be sent. The causes are above.")
    return not (causes or (instrument and instrument.was_cut))


def default_spool(request: Request, destinations: Sequence[str]) -> Path:
    """One for each command, so that what a killed one leaves never goes to another command's station."""
    inputs = [*request.files, *request.folders, *filter(None, [request.header])]
    # With other options a named file is another job. A folder's or an instrument's scenes must not be left.
    coding = _spelled(request.settings, request.reading) if request.files else "[]"
    command = f"({sorted(map(os.path.abspath, inputs))!a}, {sorted(destinations)!a}, {coding})"
    return default_spools() / digest(command.encode()).hex()


def _spelled(settings: Settings, reading: FileOptions) -> str:
    """The spelling must never change, or a command would miss the spool that it left before an upgrade."""
    source = Source.of(None, settings, reading)
    fidelity = f"Fidelity(mode={source.mode!a}, values={source.values!a})"
    choice = source.choice and f"Choice(variable={source.choice.variable!a}, axes={source.choice.axes!a})"
    frames = ascii(source.frames).replace("CameraInfo(", "Pose(")
    options = f"FileOptions(nodata={source.nodata!a}, choice={choice}, frames={frames})"
    plain = Source(
        b"",
        b"",
        source.mode,
        source.values,
        source.effort,
        source.model,
        source.nodata,
        source.choice,
        source.frames,
    )
    more = "" if source == plain else f", {source.pack()!a}"
    return f"({fidelity}, {source.effort!a}, {settings.model!a}, {options}{more})"


def priority_patterns(given: Sequence[str], files: Sequence[Path], *, exhaustive: bool) -> list[str]:
    """A file stands for its scene's name. If `files` are all the scenes there will be, each must match."""
    names = {file: name_of(file) for file in files if given and file.exists()}
    patterns = [names.get(Path(pattern), pattern) for pattern in given]
    if exhaustive and len(names) == len(set(files)):
        for pattern in patterns:
            if not any(matches(name, pattern) for name in names.values()):
                raise OptionError(f"--priority {pattern} matches none of the scenes")
    return patterns
