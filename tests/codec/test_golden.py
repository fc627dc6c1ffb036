"""What a release has written opens, to the bit, in every later one."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from cubelink.common.container.packets import MAX_LAYERS, Kind
from cubelink.common.fidelity import Mode
from cubelink.common.kernels.simd.vectors import FEATURES
from cubelink.ground import Stream, decode
from cubelink.ground.facts import describe
from cubelink.onboard import encode

from . import reference
from .make_golden import FOLDER, MODEL, digest
from .scenes import first_layers

STREAMS = sorted(FOLDER.parent.glob("*/*.clk"))
FIRST, FLIGHT_LINE = FOLDER.with_name("version-1"), FOLDER / "pattern-segments-and-margins.clk"
LAYERS = {"preview": 1, "two layers": 2, "cube": MAX_LAYERS}


def expected(path):
    return json.loads(path.with_name("digests.json").read_text())[path.stem]


def test_this_version_has_a_stream_of_each_mode_and_kind():
    streams = [Stream(path) for path in FOLDER.glob("*.clk")]
    assert {stream.header.fidelity.mode for stream in streams} == set(Mode)
    assert {key.kind for stream in streams for key in stream.packets.sizes} == set(Kind) - {Kind.FRAME}


@pytest.mark.parametrize("path", STREAMS, ids=lambda path: f"{path.parent.name}/{path.stem}")
@pytest.mark.parametrize("read", [first_layers, reference.decode], ids=["package", "reference"])
def test_a_golden_stream_gives_the_same_bits(path, read):
    found = {name: digest(read(path.read_bytes(), LAYERS[name])) for name in expected(path)}
    assert found == expected(path)


def test_golden_lossless_streams_hold_their_source(pines):
    np.testing.assert_array_equal(decode(FIRST / "lossless.clk"), pines[20:57, 30:71, 20:180:16])
    np.testing.assert_array_equal(decode(FOLDER / "lossless.clk"), pines[20:40, 30:71, 20:180:32])
    for path, segments in (FIRST / "segments-and-margins.clk", 4), (FLIGHT_LINE, 2):
        stream = Stream(path)
        assert (stream.header.tiling.segments, stream.margins()) == (segments, (b"lead", b"tail"))


def test_golden_streams_tell_what_they_hold():
    flight, cut, live, bright = (
        describe(FOLDER / f"{name}.clk") for name in (FLIGHT_LINE.stem, "cut", "live", "snr-saturation")
    )
    assert (flight["pattern"]["segments"], flight["lossless"]) == (2, True)
    assert np.median(flight["noise"]) == pytest.approx(3, rel=0.1)
    assert (cut["cut_from"], cut["complete"], len(cut["layers"])) == ("lossless", True, 2)
    assert (live["lines"], live["complete"]) == (21, True)
    assert (bright["saturation"], bright["weights"]) == ({"value": 4095, "samples": 767}, "noise")


def test_the_golden_parity_mends_its_header():
    assert digest(decode(bytes(300) + FLIGHT_LINE.read_bytes()[300:])) == expected(FLIGHT_LINE)["cube"]


def test_the_golden_model_gives_its_pattern_to_a_short_scene():
    counts = decode(FLIGHT_LINE, lines=(0, 8))
    data = encode(counts, model=MODEL)
    assert describe(data)["pattern"] == {"segments": 1, "bytes": 0, "from_model": True}
    np.testing.assert_array_equal(decode(data), counts)


ELSEWHERE = """
import sys, numpy
from cubelink.ground import decode
from cubelink.onboard import encode
cube = decode(sys.argv[1])
for name in sys.argv[2:]:
    options = {"rate": dict(rate=2, effort="best", weights="noise"), "bound": dict(max_error=3)}[name]
    open(f"{name}.clk", "wb").write(data := encode(cube, **options))
    numpy.save(name, decode(data))
numpy.save("golden", cube)
"""


@pytest.mark.parametrize(
    ("features", "modes"), [("", ["rate", "bound"]), ("+avx,+avx2,+fma", ["rate"])], ids=["generic", "avx2"]
)
def test_kernels_for_another_processor_give_the_same_bits(features, modes, tmp_path):
    features = ",".join(feature for feature in features.split(",") if feature in FEATURES)
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    subprocess.run(
        [sys.executable, "-c", ELSEWHERE, FLIGHT_LINE, *modes], cwd=tmp_path, env=environment, check=True
    )
    assert digest(np.load(tmp_path / "golden.npy")) == expected(FLIGHT_LINE)["cube"]
    for name in modes:
        np.testing.assert_array_equal(decode(tmp_path / f"{name}.clk"), np.load(tmp_path / f"{name}.npy"))
