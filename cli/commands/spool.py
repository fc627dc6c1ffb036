"""The commands `spool list`, `spool priority` and `spool drop`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ...common.errors import OptionError
from .. import options
from ..console import printable, say, say_json

if TYPE_CHECKING:
    from ...common.link.orders import SceneQueue

app = Typer(
    no_args_is_help=True,
    help="See and steer what waits to be sent: onboard with --spool, or from the ground with --out.",
)
Names = Annotated[list[str], Argument(metavar="NAME...", help="Scenes, or patterns such as 'fire*'.")]
SpoolFolder = Annotated[
    Path | None, Option("--spool", metavar="DIR", help="A sender's spool. The default is all of its own.")
]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="A station's output folder.")]
StoreFolder = Annotated[Path | None, Option("--store", metavar="DIR", help="Or its store, if that is apart.")]


@app.command("list")
def list_scenes(
    spool: SpoolFolder = None, out: Out = None, store: StoreFolder = None, json: options.Json = False
) -> None:
    """List the unfinished scenes."""
    scenes = [scene for queue in _queues(spool, out, store) for scene in queue.scenes()]
    if json:
        return say_json([scene.facts() for scene in scenes])
    width = max([len("scene"), *(len(printable(scene.name)) for scene in scenes)])
    say(f"{'scene':<{width}}  {'bytes':>15}  {'arrived':>15}  state" if scenes else "no scene is waiting")
    for scene in scenes:
        size = "" if scene.size is None else f"{scene.size:,}"
        say(f"{printable(scene.name):<{width}}  {size:>15}  {scene.arrived:>15,}  {scene.state}")


@app.command()
def priority(names: Names, spool: SpoolFolder = None, out: Out = None, store: StoreFolder = None) -> None:
    """Finish these scenes before any other is refined, in the order given."""
    _order(names, "PRIORITY", spool, out, store)


@app.command()
def drop(names: Names, spool: SpoolFolder = None, out: Out = None, store: StoreFolder = None) -> None:
    """Give up what has not arrived of these scenes. Their files are not touched."""
    _order(names, "DROP", spool, out, store)


def _order(names: list[str], action: str, spool: Path | None, out: Path | None, store: Path | None) -> None:
    from ...common.link.messages import Action
    from ...common.link.orders import give_orders

    outcome = {"PRIORITY": "goes first", "DROP": "is dropped"}[action]
    for scene in give_orders(_queues(spool, out, store), names, Action[action]):
        say(f"{scene.name} {outcome}" + (", once its sender hears of it" if out or store else ""))


def _queues(spool: Path | None, out: Path | None, store: Path | None) -> list["SceneQueue"]:
    if not (out or store):
        from ...onboard.spool.notes import SpoolQueue, default_spools

        return list(map(SpoolQueue, [spool] if spool else sorted(default_spools().glob("*"))))
    if spool:
        raise OptionError("give --spool onboard, or --out or --store on the ground, and not both")
    from ...ground.station.notes import StoreQueue
    from ...ground.station.schema import DEFAULT_FOLDER

    return [StoreQueue(store or Path(out or "", DEFAULT_FOLDER))]
