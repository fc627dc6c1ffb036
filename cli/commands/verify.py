"""The command `verify`."""

from typing import Annotated, Any

from typer import Argument, Exit

from ...common.errors import IncompleteError
from .. import options
from ..console import progress_bar, say, say_json, warn
from ..status import EXPECTED, FAILED, INCOMPLETE, explain
from ..streams import source_of, streams_in


def verify(
    sources: Annotated[
        list[str], Argument(metavar="FILE|FOLDER|URL...", help="Streams, or folders to search to any depth.")
    ],
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Check every packet of streams, decode them, and name the lines that are lost.

    The exit status is 0 if all are whole, 1 if any cannot be read, and else 3.
    """
    from ...ground.verify import verify

    reports: list[dict[str, Any]] = []

    def report(name: str, state: str, faults: list[str], lost: list[dict[str, int]]) -> None:
        reports.append({"file": name, "state": state, "lost": lost, "faults": faults})
        if not json:
            say(f"{name}: {state}")
            for fault in [*map(_describe, lost), *faults]:
                say(f"  {fault.removeprefix(f'{name}: ')}")

    for word in sources:
        try:
            names = streams_in([word], deep=True)
        except EXPECTED as error:
            report(word, "unreadable", [explain(error)], [])
            continue
        for name in names:
            try:
                with progress_bar(f"verifying {name}", None) as advance:
                    verdict = verify(source_of(name), threads=threads, progress=advance)
            except EXPECTED as error:
                report(
                    name,
                    "damaged" if isinstance(error, IncompleteError) else "unreadable",
                    [explain(error)],
                    [],
                )
                continue
            lost = [
                {"start": run.lines.start, "stop": run.lines.stop, "layers": run.layers, "of": run.expected}
                for run in verdict.lost
            ]
            report(name, "whole" if verdict.whole else "damaged", verdict.faults, lost)
    if json:
        say_json(reports)
    if bad := [each["state"] for each in reports if each["state"] != "whole"]:
        warn(f"cubelink: {len(bad):,} of {len(reports):,} streams are not whole")
        raise Exit(FAILED if "unreadable" in bad else INCOMPLETE)


def _describe(run: dict[str, int]) -> str:
    fate = f"have only {run['layers']} of their {run['of']} layers" if run["layers"] else "are lost"
    return f"lines {run['start']}:{run['stop']} {fate}"
