"""Raw lines on a pipe, read into journals while the encoder follows."""

import os
import secrets
import select
import time
from itertools import count
from pathlib import Path

from msgspec import structs

from ...common.base.hashing import ID_BYTES
from ...common.base.inputs import naming
from ...common.base.log import log
from ...common.cube.fields import has_classes, nodata_of
from ...common.errors import InputError
from ...common.files import open_mask
from ...common.formats.envi import read_header
from ..spool.spool import MAX_SCENES
from .ingest import Intake
from .journal import Journal
from .lines import SMALL_BYTES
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
        if intake.options.mask:
            open_mask(
                intake.options.mask, self._layout.shape
            )  # a wrong one is refused before any line is read
        self._source = Source.of(None, intake.settings, FileOptions(nodata, mask=intake.options.mask))
        intake.spool.disk.promised = min(
            SMALL_BYTES, intake.spool.disk.capacity // 4
        )  # until the encoder knows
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
            source = structs.replace(self._source, lines_before=(number - 1) * layout.shape[0])
            with spool.lock:
                self._intake.lines.journals[spool.begin(scene_id, name, source.pack())] = journal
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
            if not journal.room:
                return
            while True:
                if (patience := synced_at + _SYNC_SECONDS - time.monotonic()) <= 0:
                    journal.sync()
                    synced_at = time.monotonic()
                elif (
                    self._has_room(journal, patience)
                    and select.select([self._descriptor], [], [], patience)[0]
                ):
                    break
            data = os.read(self._descriptor, journal.room)

    def _has_room(self, journal: Journal, patience: float) -> bool:
        spool = self._intake.spool
        with spool.lock:
            self.lacks_disk = spool.disk.free < journal.room
            if self.lacks_disk or not journal.takes_more:
                spool.lock.wait(patience)
                return False
        return True
