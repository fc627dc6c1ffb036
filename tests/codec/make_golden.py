"""Write the golden streams. They are written once for a format version, and never again."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from cubelink.common.codec.model import shipped_model
from cubelink.common.container.models import DEFAULT
from cubelink.common.cube.scene import Scene
from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path
from cubelink.ground import decode
from cubelink.onboard import Settings, encode, encode_packets
from cubelink.onboard.encoder import layout as encoder
from cubelink.onboard.encoder.rate import layers as probe

FOLDER = Path(__file__).parent / "golden" / "version-1"


def digest(cube):
    return hashlib.sha256(cube.tobytes()).hexdigest()[:32]


def streams():
    pines = np.ascontiguousarray(open_scene(sample_path()).cube)
    cube = pines[20:57, 30:71, 20:180:16]
    holed = cube.astype(">i2") - 1000
    holed[:9, :20], holed[30, 5:9, 3], holed[..., 7], holed[20:24, 10] = -9999, -9999, -9999, holed[20:24, 9]
    holed[12] = holed[11]
    floats = np.log(cube[:20, :24].astype("f4")) - np.float32(8)
    floats[3, 4], floats[5, :, 2], floats[7, 7, 7], floats[9, 9, 0] = np.nan, -np.inf, 1e30, -0.0

    yield "lossless", encode(cube)
    yield "lossless-best-no-data", encode(holed.astype(">i2"), nodata=-9999, effort="best")
    yield "lossless-float32", encode(floats)
    yield "lossless-float64", encode(np.sqrt(cube[:5, :19, :4].astype("f8")))
    yield "lossless-uint32", encode(cube[:17, :16, :3].astype("u4") ** 2 * 37)
    yield "max-error-by-band", encode((cube // 40).astype("u1"), max_error=np.arange(10) // 2, nodata=50)
    yield "max-error-float32", encode(floats, max_error=[0, *[0.002] * 9])
    yield "rate", encode(cube, rate=2)
    yield "rate-best", encode(holed, rate=3, nodata=-9999, effort="best")
    yield "rate-preview-only", encode(pines[:64, :64], rate=0.05)
    yield "snr", encode(floats[10:], snr=35)
    yield "sampling-rate", encode(cube[:20, :36, :3], sampling_rate=0.2)

    scene = Scene(
        cube[:, :20, :4].repeat(3, 0),
        {"description": "{A part of Indian Pines}"},
        "bil",
        before=b"lead",
        after=b"tail",
    )
    with patch.multiple(encoder, STRIP_PIXELS=320, SEGMENT_PIXELS=640):
        packets = sorted(encode_packets(scene, Settings()), key=lambda packet: packet.key)
    yield "segments-and-margins", b"".join(map(bytes, packets))

    model = shipped_model(DEFAULT)
    model = replace(
        model,
        contexts=model.contexts._replace(weights=model.contexts.weights[:1].round(2)),
        frequencies=model.frequencies[:4],
    )
    with TemporaryDirectory() as folder:
        (path := Path(folder, "own.clm")).write_bytes(model.packed)
        yield "own-model", encode(cube[:16, :20], rate=3, model=path)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True)
    digests = {}
    with patch.object(probe, "PREVIEW_RATE", 0.6):  # or cubes this small would have next to no preview
        for name, data in streams():
            (FOLDER / f"{name}.clk").write_bytes(data)
            digests[name] = {"cube": digest(decode(data)), "preview": digest(decode(data, preview=True))}
    (FOLDER / "digests.json").write_text(json.dumps(digests, indent=2) + "\n")
