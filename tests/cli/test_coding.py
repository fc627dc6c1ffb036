import os
import pty
import resource
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from cubelink.common.files import open_scene
from cubelink.onboard import encode


@pytest.fixture
def stream(tmp_path, cube):
    (tmp_path / "a.clk").write_bytes(encode(cube))
    return tmp_path / "a.clk"


def test_a_round_trip_is_lossless_and_replaces_nothing_unasked(tmp_path, command, make_envi, cube):
    make_envi(cube, "é [1] $x", before=b"odd")
    assert "bits a sample" in command("encode", "é [1] $x.img", "a.clk").stdout
    assert command("decode", "a.clk", "b.hdr").stdout == "b.hdr\n"
    assert (tmp_path / "b.img").read_bytes() == (tmp_path / "é [1] $x.img").read_bytes()
    assert "--force" in command("encode", "b.hdr", "a.clk", status=1).stderr
    assert "--force" in command("decode", "a.clk", "b.hdr", status=1).stderr
    command("decode", "a.clk", "b.hdr", "--force", "--lines", "60:", "--bands", "5,0:2")
    np.testing.assert_array_equal(open_scene(tmp_path / "b.hdr").cube, cube[60:][:, :, [5, 0, 1]])


def test_bounds_from_a_file_and_nodata(tmp_path, command, cube):
    holed = cube.copy()
    holed[5:9] = 0
    np.save(tmp_path / "a.npy", holed)
    (tmp_path / "bounds.txt").write_text("0\n1\n2\n3\n4\n50\n")
    command("encode", "a.npy", "a.clk", "--max-error", "bounds.txt", "--nodata", "0")
    command("decode", "a.clk", "b.hdr")
    scene = open_scene(tmp_path / "b.hdr")
    errors = np.abs(scene.cube.astype(int) - holed).max(axis=(0, 1))
    assert (errors <= [0, 1, 2, 3, 4, 50]).all() and errors[5] > 4
    assert scene.nodata == 0 and not scene.cube[5:9].any()


@pytest.mark.parametrize("harm", [lambda data: data[:-100], lambda data: data[:-100] + bytes(100)])
def test_a_cut_or_damaged_stream_gives_a_partial_cube(command, stream, listing, harm):
    stream.write_bytes(harm(stream.read_bytes()))
    done = command("decode", "a.clk", "b.hdr", status=3)
    assert done.stdout == "b.partial.hdr\n"
    assert "b.partial.json" in done.stderr
    assert "b.hdr" not in listing()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("encode no.hdr b.clk", 1, "no.hdr does not exist"),
        ("encode scene.hdr no/b.clk", 1, "there is no folder"),
        ("encode scene.hdr b.clk --model no.model", 1, "no.model"),
        ("encode scene.hdr b.hdr --force", 2, "is a cube's name"),
        ("encode scene.hdr b.clk --rate 1 --snr 40", 2, "only one of"),
        ("encode scene.hdr b.clk --rate nan", 2, "above 0"),
        ("encode scene.hdr b.clk --max-error 1,2", 2, "6"),
        ("encode scene.hdr b.clk --effort most", 2, "fast or best"),
        ("decode no.clk b.hdr", 1, "no.clk does not exist"),
        ("decode scene.img b.hdr", 1, "not a cubelink stream"),
        ("decode a.clk b.png", 2, "b.hdr for ENVI"),
        ("decode a.clk b.hdr --lines 5-9", 2, "START:STOP"),
        ("decode a.clk b.hdr --bands 0:999999999999", 2, "0 to 5"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(
    command, make_envi, cube, stream, listing, arguments, status, cause
):
    make_envi(cube)
    (message,) = command(*arguments.split(), status=status).stderr.splitlines()
    assert cause in message
    assert listing() == ["a.clk", "scene.hdr", "scene.img"]


@pytest.mark.parametrize("arguments", ["encode scene.hdr b.clk", "decode a.clk b.hdr"])
def test_a_failed_write_leaves_nothing(command, make_envi, cube, stream, listing, arguments):
    make_envi(cube)
    command(*arguments.replace(" b.", " warm.").split())  # so that only our output meets the limit
    before = listing()
    done = command(
        *arguments.split(),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert "cannot write b." in done.stderr
    assert listing() == before


def test_a_terminal_shows_progress(tmp_path, stream):
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "cubelink.cli", "decode", "a.clk", "b.npy"]
    with subprocess.Popen(
        arguments, cwd=tmp_path, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # Linux ends it with an error
            while text := terminal.read(4096):
                shown += text
    assert process.returncode == 0
    assert b"decoding a.clk" in shown and b"100%" in shown
