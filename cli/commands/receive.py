"""The command `receive`."""

import signal
import threading
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from ...common.base import readiness
from ...common.oneway.endpoints import is_one_way
from ...common.zeromq.addresses import DEFAULT_ADDRESS, Address
from .. import options
from ..console import say, warn
from ..frames import Upsample
from ..link import Key
from ..status import INCOMPLETE
from ..web import FiguresFile, Web, WebPort, live_page, port_of

if TYPE_CHECKING:
    from ...ground.publish.publisher import Publication
    from ...ground.service.inlets import Inlet
    from ...ground.service.receive import Reception


def receive(
    out: Annotated[Path, Option(metavar="DIR", help="Where the streams and the cubes go.")],
    bind: Annotated[
        str | None,
        Option(metavar="ADDRESS", help=f"Where to listen: {DEFAULT_ADDRESS} by default, or udp://HOST:PORT."),
    ] = None,
    replay: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A recording of space packets, in place of --bind. Repeat it."),
    ] = None,
    receipt: Annotated[
        Path | None, Option(metavar="FILE", help="Write what the ground holds, for `send --receipt`.")
    ] = None,
    apid: Annotated[
        int | None, Option(metavar="N", min=0, max=2046, help="Take space packets of this APID only.")
    ] = None,
    scenes: Annotated[int | None, Option(metavar="N", min=1, help="Stop when N scenes are complete.")] = None,
    store: Annotated[
        Path | None, Option(metavar="DIR", help="For unfinished scenes. The default is .cubelink in --out.")
    ] = None,
    key: Key = None,
    allow: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="A sender's .key file, a folder of them, or a list of keys."),
    ] = None,
    upsample: Upsample = False,
    threads: options.Threads = None,
    web: Web = False,
    web_port: WebPort = None,
    figures: FiguresFile = None,
    ready_fd: Annotated[int | None, Option(readiness.OPTION, hidden=True)] = None,
) -> None:
    """Run a ground station, which keeps DIR/NAME.clk and writes DIR/NAME.hdr for each scene.

    A scene is NAME.partial.hdr until it is whole. After a crash, the same command resumes.
    """
    from ...common.zeromq.keys import read_key_pair, read_public_keys
    from ...ground.ddsr import require_extra
    from ...ground.publish.names import open_store
    from ...ground.service import oneway
    from ...ground.service import receive as reception
    from ...ground.service.upsampling import estimating
    from ...ground.service.zeromq import ListenOptions, listening

    keys, allowed = read_key_pair(key) if key else None, frozenset(read_public_keys(allow or []))
    opening: AbstractContextManager[Inlet | Reception]
    if replay or is_one_way(bind or ""):
        opening = oneway.inlet_of(bind, replay or [], keys, allowed)
    else:
        opening = listening(ListenOptions(Address.parse(bind or DEFAULT_ADDRESS, bind=True), keys, allowed))
    if upsample:
        require_extra("--upsample")
    stop = _stop_on_signal()

    def tell(publication: "Publication") -> None:
        _tell_publication(publication)
        estimate(publication.name)

    with (
        opening as source,
        live_page(port_of(web, web_port), out, [out]) as (page, (shown,)),
        closing(open_store(out, store)) as opened,
        oneway.assembling(source, opened, oneway.senders_of(keys, allowed), apid, receipt) as listener,
        estimating(out, stop, readiness.CUBELINK) if upsample else nullcontext(lambda name: None) as estimate,
    ):
        warn(f"{'replaying' if replay else 'listening on'} {listener.address}")
        if ready_fd is not None:
            readiness.report_ready(ready_fd, readiness.Ready(listener.address, page))
        is_complete = reception.receive(
            opened,
            listener,
            scenes=scenes,
            threads=threads,
            on_publication=tell,
            stop=stop,
            figures=shown or figures,
        )
    if not is_complete:
        raise Exit(INCOMPLETE)


def _stop_on_signal() -> threading.Event:
    """The first signal lets the station bring its files up to date. A second ends it at once."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


def _tell_publication(publication: "Publication") -> None:
    if publication.final:
        say(f"{publication.path}: {publication.remark}" if publication.remark else publication.path)
    else:
        warn(f"{publication.path} so far: {publication.remark}")
