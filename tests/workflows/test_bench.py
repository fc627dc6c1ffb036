import json

import numpy as np
import pytest
from PIL import Image

from cubelink.ground import decode
from cubelink.ground.compare import compare
from cubelink.onboard import encode
from cubelink.workflows.bench import peers
from cubelink.workflows.bench.timing import best_of


def test_bench_reports_what_the_codec_gives(tmp_path, command, make_envi, pines):
    cube = pines[:64, :64, ::5]
    (tmp_path / "bench.png").write_text("an earlier one")
    report = json.loads(
        command("bench", make_envi(cube), "--modes=rate=10e-1", "--threads=1", "--json").stdout
    )
    ours, peer = report["results"]
    data = encode(np.ascontiguousarray(cube), rate=1)
    assert (ours["bytes"], ours["snr"]) == (len(data), pytest.approx(compare(cube, decode(data)).snr))
    assert "HTJ2K" in peer["codec"] and 0 <= peer["snr"] - ours["snr"] < 0.1
    for speed in (ours["encode"], ours["decode"], ours["link"], peer["encode"]):
        assert speed["samples_per_second"] * speed["seconds"] == pytest.approx(cube.size)
        assert speed["lines_per_second"] * speed["seconds"] == pytest.approx(64)
    assert list(ours["peak_bytes"]) == ["encode", "decode", "send", "receive"]
    assert all(3e7 < size < 1e9 for size in ours["peak_bytes"].values())
    assert report["plot"] == "bench-2.png" and Image.open(tmp_path / "bench-2.png").width > 1000


def test_the_peer_gets_the_coarsest_step_that_is_good_enough(pines):
    cube = np.ascontiguousarray(pines[:48, :48, ::5])
    count, index = peers.KltHtj2k(cube, trials := {}).tune(900)
    assert trials[count][index].error <= 900 < trials[count][index + 1].error
    sizes = {
        each: min(good)
        for each, known in trials.items()
        if (good := [trial.size for trial in known.values() if trial.error <= 900])
    }
    assert count == min(each for each, size in sizes.items() if size <= 1.05 * min(sizes.values()))
    assert peers.KltHtj2k(cube).tuned(-1) is None


def test_the_lossless_peer_is_lossless(cube):
    planes = np.array(peers.jpeg_ls(cube).decode(), np.int32) - 32768
    assert np.array_equal(np.moveaxis(planes.cumsum(axis=0), 0, 2), cube)


def test_jobs_take_turns_and_keep_their_best():
    ticks = iter([0, 9, 9, 12, 12, 14, 14, 19])
    assert best_of(1, {"a": int, "b": int}, lambda: next(ticks)) == {"a": 2, "b": 3}
