"""Write the golden spool and store of a new version, with `python -m tests.link.make_golden`."""

import os
from contextlib import chdir, closing
from pathlib import Path
from sqlite3 import connect
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from msgspec import structs

from cubelink.common.files import open_scene
from cubelink.common.link.messages import Action
from cubelink.common.link.orders import give_orders
from cubelink.common.sample import sample_path
from cubelink.ground.station.notes import StoreQueue
from cubelink.onboard.ingest import lines, sources
from cubelink.onboard.ingest.instrument import Instrument
from cubelink.onboard.settings import LINK_LAYERS
from cubelink.onboard.spool.schema import SCRIPTS

from ..rig import Downlink

FOLDER = Path(__file__).absolute().parent / "golden" / f"version-{len(SCRIPTS)}-mid-scene"
HEADER = "ENVI\nlines = 40\nsamples = 21\nbands = 6\ndata type = 12\ninterleave = bip\nbyte order = 0\n"


def leave_in_mid_scene(link):
    cube = np.ascontiguousarray(open_scene(sample_path()).cube[:40, :21, 20:26])
    for number, name in enumerate(("sealed.npy", "half.npy")):
        np.save(name, cube + number)
        link.intake.offer(Path(name))
    while link.intake.step():
        pass
    Path("piped.hdr").write_text(HEADER)
    Path("piped.img").write_bytes((cube + 2).tobytes())
    link.spool.disk.limit += cube.nbytes
    with open("piped.img", "rb") as file:
        instrument = Instrument(file.fileno(), Path("piped.hdr"), None, link.intake)
        link.spool.disk.promised = 2 * cube.nbytes
        instrument.read()
    while link.intake.step():
        pass
    link.intake.step = lambda: False
    link.run(0.4)
    give_orders([StoreQueue(link.stores[0].folder)], ["sealed"], Action.PRIORITY)
    link.run(1.6)
    link.publish()
    assert [scene.sealed for scene in link.spool.scenes.values()] == [True, False, False]
    for scene in link.spool.scenes.values():  # so that the folder names no place
        source = sources.Source.unpack(scene.source)
        link.spool.set_source(scene, structs.replace(source, path=os.path.basename(source.path)).pack())
    link.spool.ledger.forget_named_files()


if __name__ == "__main__":
    FOLDER.mkdir()
    with (
        patch.object(sources, "encoder_id", lambda: b"another machine"),
        patch.object(lines, "encoder_id", sources.encoder_id),
        TemporaryDirectory() as scratch,
        chdir(scratch),
        Downlink(FOLDER, [], limit=13_000, layers=LINK_LAYERS, link_rate=4e4) as link,
    ):
        leave_in_mid_scene(link)
    for path in FOLDER.rglob("*.db"):
        path.with_suffix(".lock").unlink()
        with closing(connect(path)) as database:
            database.execute("VACUUM")
