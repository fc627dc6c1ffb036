"""Write the golden streams of the present version. That is done once, and never again."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cubelink.common.codec.model import SensorPattern, shipped_model
from cubelink.common.container.models import DEFAULT
from cubelink.common.container.packets import VERSION, Kind, scan
from cubelink.common.container.trailer import file_bytes
from cubelink.common.cube.scene import Scene
from cubelink.common.fidelity import Fidelity
from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path
from cubelink.ground import Stream, decode
from cubelink.ground.cut import cut_file
from cubelink.onboard import Settings, encode, encode_packets
from cubelink.onboard.encoder.scene import SceneEncoder

from .scenes import first_layers, light_of, recorded, tiled

FOLDER = Path(__file__).parent / "golden" / f"version-{VERSION}"
MODEL = FOLDER / "with-pattern.clm"


def digest(cube):
    return hashlib.sha256(cube.tobytes()).hexdigest()[:32]


def raw_counts(pines):
    return recorded(light_of(pines[..., 20:180:20], 81, 35, rank=1), detector=1)


def modes(pines):
    cube = pines[20:57, 30:71, 20:180:32]
    holed = (cube.astype("i2") - 1000).astype(">i2")
    holed[:9, :20], holed[30, 5:9, 3], holed[..., 1], holed[20:24, 10] = -9999, -9999, -9999, holed[20:24, 9]
    holed[12] = holed[11]
    floats = np.log(cube[:16, :24].astype("f4")) - np.float32(8)
    floats[3, 4], floats[5, :, 2], floats[7, 7, 3], floats[9, 9, 0] = np.nan, -np.inf, 1e30, -0.0
    floats[11, 2, 1] = 9.96921e36
    bright, clouds = (
        (cube[:16] * 0.9).clip(0, 4095).astype("u2"),
        cube[:16, :, 0] > np.median(cube[:16, :, 0]),
    )

    yield "lossless", encode(cube[:20])
    yield "lossless-best-no-data", encode(holed, nodata=-9999, effort="best", layers=[2])
    yield "lossless-wild-floats", encode(floats, mask=clouds[:, :24], saturation=0.6)
    yield "max-error-by-band", encode((cube[:16] // 40).astype("u1"), max_error=[0, 1, 1, 2, 5], nodata=50)
    yield "max-error-float32", encode(floats, max_error=[0, *[0.002] * 4])
    yield "within-noise", encode(cube[:16], within_noise=0.05)
    yield "within-noise-float32", encode(floats, within_noise=0.5)
    yield "rate-weights", encode(cube, rate=5, layers=[0.7], weights=[1, 0.3, 7, 2, 20])
    yield "rate-best-layers", encode(cube, rate=7, layers=[0.8, 2.5], effort="best")
    yield "rate-mask", encode(cube[:16], rate=5, layers=[2], mask=clouds)
    yield "snr-saturation", encode(bright, snr=35, weights="noise")
    yield "sampling-rate", encode(cube[:20, :36, :3], sampling_rate=0.2)


def flight_lines(pines, folder):
    raw, fields = raw_counts(pines), {"description": "{Made from Indian Pines}"}
    with tiled(32 * 35, 2):
        scene = Scene(raw, fields, "bil", before=b"lead", after=b"tail")
        data = file_bytes(encode_packets(scene, Settings(layers=(1.3, 3))))
    yield "pattern-segments-and-margins", data
    cut_file(data, folder / "cut.clk", 3)
    yield "cut", (folder / "cut.clk").read_bytes()
    yield "pattern-float32", encode(raw[:33] * np.float32(0.001), snr=50, mask=raw[:33, :, 0] % 7 == 0)

    encoder = SceneEncoder(Scene(raw), Settings(Fidelity.of(snr=45)), most_lines=16)
    yield "live", file_bytes([*encoder.code(raw[:16]), *encoder.code(raw[16:21]), *encoder.end()])

    model, (stage, _) = shipped_model(DEFAULT), (own for own in scan(data) if own.key.kind == Kind.PATTERN)
    contexts = model.contexts._replace(weights=model.contexts.weights[:1].round(1))
    pattern = SensorPattern(*raw.shape[1:], bytes(stage.body))
    MODEL.write_bytes(
        replace(model, contexts=contexts, frequencies=model.frequencies[:4], pattern=pattern).packed
    )
    yield "model-with-pattern", encode(raw[:3], max_error=2, model=MODEL)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True)
    digests, pines = {}, np.ascontiguousarray(open_scene(sample_path()).cube)
    with TemporaryDirectory() as folder:
        for name, data in [*modes(pines), *flight_lines(pines, Path(folder))]:
            (FOLDER / f"{name}.clk").write_bytes(data)
            digests[name] = {"cube": digest(decode(data)), "preview": digest(decode(data, preview=True))}
            if len(Stream(data).layer_names()) > 2:
                digests[name]["two layers"] = digest(first_layers(data, 2))
    (FOLDER / "digests.json").write_text(json.dumps(digests, indent=2) + "\n")
