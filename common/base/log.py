"""Log lines about faults that may recur many times a second."""

import logging
import math

log = logging.getLogger("cubelink.link")
_REPEAT_SECONDS = 60


class RateLimitedLog:
    """Says each kind of thing once a minute at most."""

    def __init__(self) -> None:
        self._said: dict[str, float] = {}

    def warn(self, now: float, template: str, *details: object) -> None:
        if now >= self._said.get(template, -math.inf) + _REPEAT_SECONDS:
            self._said[template] = now
            log.warning(template, *details)
