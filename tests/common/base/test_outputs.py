import os
import subprocess
import sys

import pytest

from cubelink.common import OutputError
from cubelink.common.base.outputs import atomic_outputs, check_room, write_behind, write_file


def test_outputs_appear_at_the_end(tmp_path, listing):
    paths = [tmp_path / "a.img", tmp_path / "a.hdr"]
    with atomic_outputs(paths) as (data, header):
        data.write(b"cd", 2)
        data.write(b"ab", 0)
        header.write(b"ENVI")
        assert not any(path.exists() for path in paths)
    assert [path.read_bytes() for path in paths] == [b"abcd", b"ENVI"]
    assert listing() == ["a.hdr", "a.img"]


def test_a_file_is_synced_before_it_is_named_and_its_folder_after(tmp_path, monkeypatch):
    path, syncs = tmp_path / "a", []
    monkeypatch.setattr(os, "fsync", lambda file: syncs.append((os.fstat(file).st_ino, path.exists())))
    write_file(path, b"new")
    assert syncs == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_only_force_replaces_and_never_an_input(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    (tmp_path / "link").symlink_to(path)
    with pytest.raises(OutputError, match="--force"):
        write_file(path, b"new")
    with pytest.raises(OutputError, match="is an input"):
        write_file(tmp_path / "link", b"new", force=True, inputs=[path])
    assert path.read_bytes() == b"old"
    write_file(path, b"new", force=True)
    assert path.read_bytes() == b"new"


def test_a_file_that_appears_meanwhile_is_kept(tmp_path, listing):
    with pytest.raises(OutputError, match="exists"), atomic_outputs([tmp_path / "a"]):
        (tmp_path / "a").write_bytes(b"theirs")
    assert (listing(), (tmp_path / "a").read_bytes()) == (["a"], b"theirs")


def test_a_failure_leaves_the_old_file_alone(tmp_path, listing):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_outputs([tmp_path / "a"], force=True) as (output,):
        output.write(b"half")
        raise KeyboardInterrupt
    assert (listing(), (tmp_path / "a").read_bytes()) == (["a"], b"old")


def test_the_next_run_clears_what_a_crash_left(tmp_path, listing):
    crash = (
        "import os, pathlib; from cubelink.common.base.outputs import atomic_outputs\n"
        "with atomic_outputs([pathlib.Path('a')]): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", crash], cwd=tmp_path).returncode == 9
    assert listing() == [".a.part"]
    write_file(tmp_path / "a", b"whole")
    assert listing() == ["a"]


@pytest.mark.parametrize(
    ("name", "cause"), [("no/a", "no folder"), (".", "is a folder"), ("n" * 300, "long")]
)
def test_a_target_that_cannot_be_written(tmp_path, name, cause):
    with pytest.raises(OutputError, match=cause):
        write_file(tmp_path / name, b"", force=True)


def test_too_little_room(tmp_path):
    with pytest.raises(OutputError, match="the disk has"):
        check_room(tmp_path / "a", 2**62)


def test_write_behind_keeps_the_order_and_reports_the_last_failure():
    written = []
    with pytest.raises(ZeroDivisionError):
        write_behind([1, 2, 4, 0], lambda item: written.append(8 // item))
    assert written == [8, 4, 2]
