"""Raw lines on a pipe, read into journals while the encoder follows."""

import os
import secrets
import select
import time
from itertools import count
from pathlib import Path

from ...common.base.hashing import ID_BYTES
from ...common.base.inputs import naming
from ...common.base.log import log
from ...common.cube.fields import has_classes, nodata_of
from ...common.errors import InputError
from ...common.formats.envi import read_header
from ..spool.spool import MAX_SCENES
from .ingest import Intake
from .journal import Journal
from .sources import FileOptions, Source, scene_name

_SYNC_SECONDS = 0.2


class Instrument:
    """The header's `lines` make a scene, and any further lines start the next."""

    def __init__(self, descriptor: int, header: Path, name: str | None, intake: Intake) -> None:
        self.was_cut = False  # the input ended within a scene
        self.has_ended = self.lacks_disk = False
        self._layout, fields = read_header(header)
        self._header = header.read_bytes()
        if self._layout.interleave == "bsq" and self._layout.shape[2] > 1:
            raise InputError(f"{header} describes bsq, which cannot be read line by line. Use bil or bip.")
        if has_classes(fields) and intake.settings.fidelity.mode != "lossless":
            raise InputError(f"{header} describes a class image, which can only be coded losslessly")
        with naming(header):
            nodata = nodata_of(fields) if intake.options.nodata is None else intake.options.nodata
        self._source = Source.of(None, intake.settings, FileOptions(nodata)).pack()
        self._descriptor, self._name, self._intake = descriptor, scene_name(name or header.stem), intake

    def read(self) -> None:
        """Until the input ends."""
        self._read_scenes()
        self.has_ended = True

    def _read_scenes(self) -> None:
        spool, layout, before = self._intake.spool, self._layout, b""
        while len(before) < layout.offset and (
            data := os.read(self._descriptor, layout.offset - len(before))
        ):
            before += data
        for number in count(1):
            with spool.lock:
                spool.lock.wait_for(lambda: len(spool.scenes) < MAX_SCENES)
            # One byte says whether there is another scene, and is no line if a crash loses it.
            if not (data := os.read(self._descriptor, 1)):
                if number == 1:
                    log.warning("no lines came on standard input")
                return
            scene_id = secrets.token_bytes(ID_BYTES)
            journal = Journal.create(spool, scene_id, self._header, before)
            name = self._name if number == 1 else f"{self._name}-{number}"
            with spool.lock:
                self._intake.lines.journals[spool.begin(scene_id, name, self._source)] = journal
            spool.sync()
            try:
                self._fill(journal, data)
            finally:
                journal.end()
            if journal.lines < layout.shape[0]:
                self.was_cut = True
                if spare := journal.size % journal.line_bytes:
                    log.warning("the input ends %d bytes into a line of %d", spare, journal.line_bytes)
                return
            before = b""

    def _fill(self, journal: Journal, data: bytes) -> None:
        synced_at = time.monotonic()
        while data:
            journal.append(data)
            if not (room := journal.room()):
                return
            patience = synced_at + _SYNC_SECONDS - time.monotonic()
            if patience <= 0 or not select.select([self._descriptor], [], [], patience)[0]:
                journal.sync()
                synced_at = time.monotonic()
            data = os.read(self._descriptor, room)
