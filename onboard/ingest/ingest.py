"""All that is coded into one spool: files, and an instrument's lines."""

from pathlib import Path

from ...common.base.log import log
from ...common.errors import CubelinkError
from ..settings import Settings
from ..spool.spool import Spool
from .files import FileCoder
from .jobs import Step
from .lines import LineCoder
from .sources import FileOptions, content_digest


class Intake:
    def __init__(self, spool: Spool, settings: Settings, options: FileOptions | None = None) -> None:
        self.spool, self.settings, self.options = spool, settings, options or FileOptions()
        self.failures: list[CubelinkError] = []  # the latest, of scenes that could not be spooled whole
        self.is_blocked = False  # at the last step, by a full spool
        content_digest([settings.model] if settings.model else [])  # a missing one is refused at once
        self.files = FileCoder(spool, settings, self.options, self._fail)
        self.lines = LineCoder(spool, settings.threads, self._fail)
        self.files.supersede_stale()
        self._jobs = self.files.work(), self.lines.work()

    def offer(self, path: Path, *, watched: bool = False) -> None:
        self.files.offer(path, watched=watched)

    def step(self) -> bool:
        """Do a little. Returns False if nothing can be done until there is room or input."""
        step = max([next(job) for job in self._jobs])
        self.is_blocked = step == Step.NO_ROOM
        return step == Step.DONE

    @property
    def is_idle(self) -> bool:
        """Whether all that it has been given is in the spool, or has failed."""
        with self.spool.lock:
            scenes = self.spool.scenes.values()
            return not self.files.has_offers and all(s.sealed or s in self.lines.failed for s in scenes)

    def _fail(self, error: CubelinkError) -> None:
        """One bad scene does not stop the others."""
        log.error("%s", error)
        self.failures = [*self.failures[-9:], error]
