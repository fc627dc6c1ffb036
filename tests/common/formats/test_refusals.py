import os
import resource
import sys

import pytest

from cubelink.common import CubelinkError, InputError
from cubelink.common.files import open_scene
from cubelink.onboard import encode


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.hdf", b"\x0e\x03\x13\x01" + bytes(99), "HDF4"),
        ("a.img", b"EHFA_HEADER_TAG", "ERDAS Imagine"),
        ("a.jp2", b"\0\0\0\x0cjP  ", "JPEG 2000"),
        ("a.nc", b"<!DOCTYPE html><html>", "login"),
        ("a.mat", b"version https://git-lfs.github.com/spec/v1\n" + bytes(99), "git lfs pull"),
        ("a.dat", b"II*\0", r"suffix \.tif"),
        ("a.lan", b"", "empty"),
        ("a.tif", bytes(99), "no GeoTIFF file"),
        ("a.clm", b"CLM\x01", "cubelink model"),
        ("a.xyz", b"1 2 3", "no ENVI header"),
    ],
)
def test_a_file_is_called_what_it_is(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        open_scene(tmp_path / name)


def test_a_missing_library_is_named_with_its_extra(tmp_path, monkeypatch, make_envi, convert, cube):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    (tmp_path / "a.tif").touch()
    for job in (lambda: open_scene(tmp_path / "a.tif"), lambda: convert(make_envi(cube), "b.tif")):
        with pytest.raises(CubelinkError, match=r'needs rasterio.*pip install "cubelink\[formats\]"'):
            job()


def test_envi_needs_no_extra(command, make_envi, cube):
    imports = command(
        "encode", make_envi(cube), "a.clk", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "numba" in loaded and not loaded & {"rasterio", "h5py", "netCDF4", "xarray", "dask", "flask"}


@pytest.mark.parametrize("name", ["b.tif", "b.nc"])
def test_a_failed_write_leaves_nothing(tmp_path, command, cube, listing, name):
    (tmp_path / "a.clk").write_bytes(encode(cube))
    command("decode", "a.clk", name)
    limit = (tmp_path / name).stat().st_size - 100
    (tmp_path / name).unlink()
    done = command(
        "decode",
        "a.clk",
        name,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "cannot write" in done.stderr
    assert listing() == ["a.clk"]
