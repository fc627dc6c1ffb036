"""What a release has written opens, to the bit, in every later one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cubelink.common.kernels.simd.vectors import FEATURES
from cubelink.ground import Stream, decode

from . import reference
from .make_golden import FOLDER, digest

STREAMS = sorted(FOLDER.parent.glob("*/*.clk"))


def expected(path):
    return json.loads(path.with_name("digests.json").read_text())[path.stem]


def test_this_version_has_a_stream_of_each_mode():
    modes = {Stream(path).header.fidelity.mode for path in STREAMS if path.read_bytes()[3] == 1}
    assert modes == {"lossless", "max_error", "rate", "snr", "sampling_rate"}


@pytest.mark.parametrize("path", STREAMS, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    "read",
    [lambda data, layers: decode(data, preview=layers == 1), reference.decode],
    ids=["package", "reference"],
)
def test_a_golden_stream_gives_the_same_bits(path, read):
    assert digest(read(path.read_bytes(), 3)) == expected(path)["cube"]
    assert digest(read(path.read_bytes(), 1)) == expected(path)["preview"]


def test_golden_lossless_streams_hold_their_source(pines):
    np.testing.assert_array_equal(decode(FOLDER / "lossless.clk"), pines[20:57, 30:71, 20:180:16])
    stream = Stream(FOLDER / "segments-and-margins.clk")
    assert (stream.header.tiling.segments, stream.margins()) == (4, (b"lead", b"tail"))


ELSEWHERE = """
import sys, numpy
from cubelink.ground import decode
from cubelink.onboard import encode
cube = decode(sys.argv[1])
for name in sys.argv[2:]:
    options = {"rate": dict(rate=2, effort="best"), "bound": dict(max_error=3)}[name]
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
    source = Path(FOLDER, "lossless.clk")
    subprocess.run(
        [sys.executable, "-c", ELSEWHERE, source, *modes], cwd=tmp_path, env=environment, check=True
    )
    assert digest(np.load(tmp_path / "golden.npy")) == expected(source)["cube"]
    for name in modes:
        np.testing.assert_array_equal(decode(tmp_path / f"{name}.clk"), np.load(tmp_path / f"{name}.npy"))
