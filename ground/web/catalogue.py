"""The scenes of an output folder, with those that are still arriving."""

import math
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ...common.base.hashing import digest
from ...common.errors import CubelinkError, IncompleteError
from ..export.partial import LAYER_NAMES
from ..facts import describe_stream
from ..files import open_stream
from ..publish.names import scene_paths
from ..station.telemetry import MOST_LISTED, Arriving, read_figures
from .estimates import frame_files, is_estimate
from .view import View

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

    def status(self, find: str = "", patience: float = math.inf) -> dict[str, Any]:
        """The figures of each link, and of the newest scenes that have `find` in their name.

        Every packet of a new scene is checked. After `patience` seconds, the rest wait for the next call.
        """
        links = []
        for folder, path in self._stations.items():
            figures = msgspec.structs.asdict(read_figures(path))
            del figures["arriving"]
            links.append({"station": "station" if folder == self.out else folder.name, **figures})
        entries = self._entries()
        names = [name for name in entries if find.casefold() in name.casefold()]
        # Those that are arriving come first, and do not change places whenever one's files are written.
        names.sort(key=lambda name: (-math.inf if entries[name].arriving else -entries[name].changed, name))
        frames = [frame_files(folder) for folder in self._stations]
        with self._lock:
            deadline = time.monotonic() + patience
            scenes = [
                self._describe(name, entries[name], deadline)
                | {"estimated_at": _estimate_times([path for files in frames for path in files[name]])}
                for name in names[:MOST_LISTED]
            ]
            for name in list(self._facts)[: -4 * MOST_LISTED]:
                del self._facts[name]
        return {"links": links, "scene_count": len(entries), "scenes": scenes}

    def view(self, name: str) -> View | None:
        if not (entry := self._entries().get(name)):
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
        folders = dict.fromkeys([self.out, *self._stations]) if name in self._entries() else {}
        paths = [path for each in folders for path in (*scene_paths(each, name), *frame_files(each)[name])]
        return {path.relative_to(self.out).as_posix(): path for path in paths if self._is_inside(path)}

    def _is_inside(self, path: Path) -> bool:
        return _is_plain(path) and path.resolve().is_relative_to(self.out.resolve())

    def _entries(self) -> dict[str, _Entry]:
        entries: dict[str, _Entry] = {}
        for folder, figures in self._stations.items():
            for name, path, status in _streams(folder):
                entry = entries.setdefault(name, _Entry())
                entry.shares[folder], entry.changed = path, max(entry.changed, status.st_mtime)
                entry.stamps.append((status.st_ino, status.st_mtime_ns, status.st_size))
            # The store has packets long before the output folder, and a reader steps over the holes between.
            for scene in read_figures(figures).arriving:
                if _is_plain(path := Path(os.fsdecode(scene.path))):
                    entry = entries.setdefault(scene.name, _Entry())
                    entry.shares[folder], entry.arriving = path, scene
                    entry.stamps.append(scene.held)
        return entries

    def _describe(self, name: str, entry: _Entry, deadline: float) -> dict[str, Any]:
        until, facts = self._facts.pop(name, (0.0, _UNREAD))
        if facts.get("stamp") != entry.version and until <= (began := time.monotonic()) < deadline:
            facts = {"stamp": entry.version, **_facts_of(entry)}
            until = began + (1 + _REST) * (time.monotonic() - began)
        self._facts[name] = until, facts
        arriving = entry.arriving and {"held": entry.arriving.held, "size": entry.arriving.size}
        return {"name": name, **facts, "arriving": arriving}


def _estimate_times(frames: list[Path]) -> list[float]:
    times = []
    for path in filter(is_estimate, frames):
        with suppress(OSError):  # it is being replaced
            times.append(path.stat().st_mtime)
    return times


def _facts_of(entry: _Entry) -> dict[str, Any]:
    try:
        stream = open_stream(list(entry.shares.values()))
        facts = describe_stream(stream)
    except CubelinkError as error:
        is_early = isinstance(error, IncompleteError) or entry.arriving
        cause = str(error).removeprefix(", ".join(map(str, entry.shares.values()))).lstrip(": ")
        return {"problem": "its header has not come" if is_early else cause}
    del facts["fields"]
    if not facts["complete"]:  # what a part takes says nothing of the whole
        facts["rate"] = facts["ratio"] = None
    whole = [{"start": 0, "stop": facts["lines"], "layers": LAYER_NAMES, "missing": []}]
    # Pictures change only when a packet is whole, however many bytes come.
    version = f"{facts['bytes']}" if entry.arriving else entry.version
    return facts | {"coverage": facts["coverage"] or whole, "version": version}


def _streams(folder: Path) -> list[tuple[str, Path, os.stat_result]]:
    found = []
    with suppress(FileNotFoundError), os.scandir(folder) as files:
        for file in files:
            name = file.name.removesuffix(".clk")
            if name != file.name and name[:1] not in ("", ".") and name.isprintable():
                with suppress(FileNotFoundError):
                    if file.is_file(follow_symlinks=False):
                        found.append((name, Path(file), file.stat()))
    return found


def _is_plain(path: Path) -> bool:
    """A link could lead out of the output folder."""
    return os.path.isfile(path) and not os.path.islink(path)
