import logging
import os

import numba
import pytest

from cubelink.common.kernels.simd import cache
from cubelink.common.kernels.simd.jit import kernel


def triple(value):
    return 3 * value


def compiles():
    """Whether a new process would compile `triple` to call it."""
    fresh = kernel(triple)
    assert fresh(14) == 42
    return not fresh.stats.cache_hits


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    numba.config.reload_config()
    cache._announce.cache_clear()
    yield tmp_path / "kernels"
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:8],
        lambda data: data[:-1],
        lambda data: bytes(len(data)),
        lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
    ],
    ids=["empty", "checksum alone", "cut", "zeroed", "flipped"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(folder, damage):
    assert compiles()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert compiles()
    assert not compiles() and list(folder.iterdir()) == [path]


def test_a_read_only_cache_is_used_and_left_alone(folder):
    assert compiles()
    (path,) = folder.iterdir()
    for own, mode in (path, 0o444), (folder, 0o555):
        own.chmod(mode)
        os.utime(own, (0, 0))  # root could write in spite of the mode
    assert not compiles()
    assert folder.stat().st_mtime == path.stat().st_mtime == 0


def test_without_a_place_for_the_cache_kernels_run_and_the_log_says_what_to_do(folder, caplog):
    folder.write_text("a file is in the way")
    with caplog.at_level(logging.INFO, "cubelink"):
        assert compiles() and compiles()
    assert caplog.text.count("cannot be written") == 1
