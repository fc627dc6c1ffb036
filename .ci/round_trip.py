"""Take a cube through the commands and every format, in the current folder. It needs no test library."""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import rasterio
import zarr
from scipy.io import savemat

from cubelink import onboard
from cubelink.common.files import Choice, open_scene
from cubelink.common.sample import sample_path
from cubelink.ground.files import decode_file
from cubelink.onboard.files import encode_file


def run(*arguments):
    subprocess.run(
        [Path(sys.executable).with_name("cubelink"), *arguments], check=True, stdout=subprocess.DEVNULL
    )


def check(path, choice=None):
    encode_file(path, "b.clk", force=True, choice=choice)
    np.testing.assert_array_equal(open_scene(decode_file("b.clk", "b.tif", force=True).path).cube, cube, path)


for module in pkgutil.walk_packages(onboard.__path__, "cubelink.onboard."):
    importlib.import_module(module.name)
cube = np.ascontiguousarray(open_scene(sample_path()).cube[:40, :30, :20])
cube.tofile("a.img")
Path("a.hdr").write_text(
    "ENVI\nlines = 40\nsamples = 30\nbands = 20\ndata type = 12\ninterleave = bip\n"
    "map info = {UTM, 1, 1, 500000, 4400000, 30, 30, 16, North, WGS-84}\n"
)
run("--help")
run("send", "--help")
run("encode", "a.hdr", "a.clk")
run("decode", "a.clk", "a.nc")
run("info", "a.clk", "--json")
decode_file("a.clk", "a.tif")
for name in ("a.nc", "a.tif"):
    check(name)
    with rasterio.open("b.tif") as image:
        assert (image.crs.to_epsg(), image.transform.to_gdal()) == (32616, (500000, 30, 0, 4400000, 0, -30))
with h5py.File("a.h5", "w") as file:
    file["cube"] = cube
savemat("a.mat", {"cube": cube}, do_compression=True)
zarr.create_array("a.zarr", shape=cube.shape, dtype=cube.dtype, serializer={"name": "cubelink"})[:] = cube
for name in ("a.h5", "a.mat", "a.zarr"):
    check(name, Choice(axes="bip"))
print("The lowest versions work.")
