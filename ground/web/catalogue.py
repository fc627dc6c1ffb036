"""The scenes of an output folder, with those that are still arriving."""

import math
import os
import sqlite3
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ...common.base.hashing import digest
from ...common.base.text import printable
from ...common.errors import CubelinkError
from ..files import open_stream
from ..publish.frames import frame_files, is_estimate
from ..publish.names import scene_paths
from ..station.notes import SceneNote, read_notes
from ..station.tally import CONTACT_SECONDS
from ..station.telemetry import MOST_LISTED, Arriving, Figures, read_figures
from .search import fold, matches
from .standing import state_of, station_warnings, stream_facts
from .view import View

SILENT = "not reporting"  # the state of a station that has stopped renewing its figures
_OPEN_VIEWS = 4
_UNREAD: dict[str, Any] = {"problem": "being read"}
_REST = 4  # times as long as a scene took to look through, before it is looked through again


@dataclass
class _Entry:
    """A scene's shares, one from each station that has any."""

    shares: dict[Path, Path] = field(default_factory=dict)  # by the station's folder
    stamps: list[object] = field(default_factory=list)
    changed: float = 0.0
    arriving: Arriving | None = None
    notes: list[SceneNote] = field(default_factory=list)

    @property
    def version(self) -> str:
        return digest(repr(self.stamps).encode()).hex()


class Catalogue:
    def __init__(self, out: Path, stations: dict[Path, Path]) -> None:
        """`stations` has the file of figures for each station's folder."""
        self.out, self._stations = out, stations
        self._lock = threading.Lock()
        self._facts: dict[str, tuple[float, dict[str, Any]]] = {}  # each with the time that it is good until
        self._views: dict[str, View] = {}

    def status(self, find: str = "", chosen: str = "", patience: float = math.inf) -> dict[str, Any]:
        """The figures of each link, of the newest scenes whose name matches `find`, and of a chosen one.

        Every packet of a new scene is checked. After `patience` seconds, the rest wait for the next call.
        """
        figures = {folder: read_figures(path) for folder, path in self._stations.items()}
        entries, is_receiving = self._entries(), any(each.state == "receiving" for each in figures.values())
        for note in (note for each in figures.values() for note in _notes(each)):
            if note.name in entries or (note.problem and not note.final):
                entries.setdefault(note.name, _Entry(changed=math.inf)).notes.append(note)
        names = [
            name
            for name, entry in entries.items()
            if matches(find, name, *(own.sent_as for own in entry.notes))
        ]
        # Those that are arriving come first, and do not change places whenever one's files are written.
        names.sort(key=lambda name: (-math.inf if entries[name].arriving else -entries[name].changed, name))
        del names[MOST_LISTED:]
        frames = [frame_files(folder) for folder in self._stations]
        with self._lock:
            deadline = time.monotonic() + patience
            scenes = {
                name: self._describe(name, entries[name], is_receiving, deadline)
                | {"estimated_at": _estimate_times([path for files in frames for path in files[name]])}
                for name in dict.fromkeys([chosen, *names])
                if name in entries
            }
            for name in list(self._facts)[: -4 * MOST_LISTED]:
                del self._facts[name]
        return {
            "links": [self._link(*each) for each in figures.items()],
            "scene_count": len(entries),
            "scenes": [scenes[name] for name in names],
            "chosen": scenes.get(chosen),
        }

    def _link(self, folder: Path, figures: Figures) -> dict[str, Any]:
        link = msgspec.structs.asdict(figures) | {"trouble": printable(figures.trouble)}
        del link["arriving"], link["store"]
        with suppress(FileNotFoundError):
            age = time.time() - self._stations[folder].stat().st_mtime
            if age > CONTACT_SECONDS and figures.state != "stopped":
                link |= {"state": SILENT, "trouble": f"these figures are {age:.0f} s old", "rate": 0}
        return {"station": "station" if folder == self.out else printable(folder.name), **link}

    def view(self, name: str) -> View | None:
        if not (entry := self._entries(name).get(name)):
            return None
        with self._lock:
            earlier = self._views.pop(name, None)
            if earlier and earlier.version == entry.version:
                view = earlier
            else:
                view = View(
                    open_stream(list(entry.shares.values())), entry.version, bool(entry.arriving), earlier
                )
            self._views[name] = view
            for stale in list(self._views)[:-_OPEN_VIEWS]:
                del self._views[stale]
        return view

    def files(self, name: str) -> dict[str, Path]:
        """All that may be downloaded of a scene, by its place in the output folder."""
        folders = dict.fromkeys([self.out, *self._stations]) if name in self._entries(name) else {}
        paths = [path for each in folders for path in (*scene_paths(each, name), *frame_files(each)[name])]
        return {path.relative_to(self.out).as_posix(): path for path in paths if self._is_inside(path)}

    def _is_inside(self, path: Path) -> bool:
        return _is_plain(path) and path.resolve().is_relative_to(self.out.resolve())

    def _entries(self, only: str | None = None) -> dict[str, _Entry]:
        entries: dict[str, _Entry] = {}
        for folder, figures in self._stations.items():
            for name, path, status in _streams(folder, only):
                entry = entries.setdefault(name, _Entry())
                entry.shares[folder], entry.changed = path, max(entry.changed, status.st_mtime)
                entry.stamps.append((status.st_ino, status.st_mtime_ns, status.st_size))
            # The store has packets long before the output folder, and a reader steps over the holes between.
            for scene in read_figures(figures).arriving:
                if _is_plain(path := Path(os.fsdecode(scene.path))):
                    entry = entries.setdefault(scene.name, _Entry())
                    entry.shares[folder] = path
                    entry.arriving = min(entry.arriving or scene, scene, key=_quiet)
                    entry.stamps.append(scene.held)
        return entries

    def _describe(self, name: str, entry: _Entry, is_receiving: bool, deadline: float) -> dict[str, Any]:
        until, facts = self._facts.pop(name, (0.0, _UNREAD))
        if facts.get("stamp") != entry.version and until <= (began := time.monotonic()) < deadline:
            facts = stream_facts(list(entry.shares.values()), bool(entry.arriving))
            # Pictures change only when a packet is whole, however many bytes come.
            facts |= {
                "stamp": entry.version,
                "version": facts.get("bytes") if entry.arriving else entry.version,
            }
            until = began + (1 + _REST) * (time.monotonic() - began)
        self._facts[name] = until, facts
        arriving, sent_as = entry.arriving, printable((entry.notes and entry.notes[0].sent_as) or name)
        return facts | {
            "name": name,
            # Scenes that were sent under one name differ only by the names of their files.
            "sent_as": sent_as if fold(sent_as) == fold(name) else f"{sent_as} ({name})",
            "state": state_of(facts, arriving, is_receiving),
            "arriving": arriving and {"held": arriving.held, "size": arriving.size, "quiet": arriving.quiet},
            "warnings": facts.get("warnings", {}) | station_warnings(arriving, entry.notes),
        }


def _notes(figures: Figures) -> list[SceneNote]:
    with suppress(CubelinkError, sqlite3.Error):  # a store that has been removed, as a simulation's is
        return list(read_notes(Path(os.fsdecode(figures.store))).values()) if figures.store else []
    return []


def _quiet(arriving: Arriving) -> float:
    return math.inf if arriving.quiet is None else arriving.quiet


def _estimate_times(frames: list[Path]) -> list[float]:
    times = []
    for path in filter(is_estimate, frames):
        with suppress(OSError):  # it is being replaced
            times.append(path.stat().st_mtime)
    return times


def _streams(folder: Path, only: str | None) -> list[tuple[str, Path, os.stat_result]]:
    found = []
    with suppress(FileNotFoundError), os.scandir(folder) as files:
        for file in files:
            name = file.name.removesuffix(".clk")
            if (
                name != file.name
                and name[:1] not in ("", ".")
                and name.isprintable()
                and only in (None, name)
            ):
                with suppress(FileNotFoundError):
                    if file.is_file(follow_symlinks=False):
                        found.append((name, Path(file), file.stat()))
    return found


def _is_plain(path: Path) -> bool:
    """A link could lead out of the output folder."""
    return os.path.isfile(path) and not os.path.islink(path)
