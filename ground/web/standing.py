"""What the page says of a scene: its figures, its state, and all that is wrong with it."""

from pathlib import Path
from typing import Any

from ...common.base.text import printable
from ...common.cube.fields import CUT_FIELD, REPLACES_FIELD, lookup
from ...common.errors import CubelinkError, IncompleteError
from ..facts import describe_stream
from ..files import reading_stream
from ..station.notes import SceneNote
from ..station.tally import CONTACT_SECONDS
from ..station.telemetry import Arriving

_FIELD_WARNINGS = {
    "cut short": (CUT_FIELD, "Cut short: the instrument's lines stopped early. It has {}."),
    "later version": (REPLACES_FIELD, "Its source changed after it was first sent. This replaces {}."),
}


def stream_facts(shares: list[Path], is_arriving: bool) -> dict[str, Any]:
    """Every packet is checked."""
    if not shares:
        return {"problem": "it has no stream"}
    try:
        with reading_stream(shares) as stream:
            facts, layers = describe_stream(stream), stream.layer_names()
    except CubelinkError as error:
        is_early = isinstance(error, IncompleteError) or is_arriving
        cause = str(error).removeprefix(", ".join(map(str, shares))).lstrip(": ")
        return {"problem": "its header has not come" if is_early else printable(cause)}
    fields = facts.pop("fields")
    if not facts["complete"]:  # what a part takes says nothing of the whole
        facts["rate"] = facts["ratio"] = None
    whole = [{"start": 0, "stop": facts["lines"], "layers": layers, "missing": []}]
    warnings = {
        flag: text.format(printable(value))
        for flag, (field, text) in _FIELD_WARNINGS.items()
        if (value := lookup(fields, field))
    }
    del facts["noise"], facts["band_errors"]  # too long for every scene in every answer
    return facts | {"layer_names": layers, "coverage": facts["coverage"] or whole, "warnings": warnings}


def state_of(facts: dict[str, Any], arriving: Arriving | None, is_receiving: bool) -> str:
    if facts.get("complete") or not arriving:
        return "complete" if facts.get("complete") else "incomplete"
    return "arriving" if not _is_quiet(arriving) else "queued" if is_receiving else "stalled"


def station_warnings(arriving: Arriving | None, notes: list[SceneNote]) -> dict[str, str]:
    """By a flag of a word or two."""
    warnings = {}
    # A station whose disk is full cannot even note why.
    if arriving and arriving.held == arriving.size and _is_quiet(arriving):
        warnings["not written"] = "The station holds all of it, but has not written its files."
    for note in notes:
        if note.problem:
            warnings["not written"] = f"The station has not written its cube: {printable(note.problem)}."
        if note.shortfall:
            warnings["given up"] = f"No more of it will come: {note.shortfall}."
    return warnings


def _is_quiet(arriving: Arriving) -> bool:
    return arriving.quiet is None or arriving.quiet > CONTACT_SECONDS
