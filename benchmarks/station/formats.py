"""Encoding a file of each format, against its library's time to read it plus that of `encode` in memory.

`encode_file` is timed whole: it opens the file, and writes the stream and syncs it. Inputs are in the page
cache. The array that `encode` gets is in C order, whatever order the library gave.
"""

import struct
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import netCDF4
import numpy as np
import rasterio
import spectral
from scipy.io import loadmat, savemat

from benchmarks.flightline import parser, scenes, write_flight_line
from benchmarks.rounds import best_of
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import Settings, encode
from cubelink.onboard.files import encode_file


def write_tiff(path: Path, cube: np.ndarray, **options: object) -> None:
    height, width, count = cube.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=cube.dtype.name, **options) as file:
        file.write(cube.transpose(2, 0, 1))


def read_tiff(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read()


def write_netcdf(path: Path, cube: np.ndarray, **options: object) -> None:
    with netCDF4.Dataset(path, "w") as file:
        dims = list(map(file.createDimension, ("downtrack", "crosstrack", "bands"), cube.shape))
        file.createVariable("cube", cube.dtype, dims, **options)[:] = cube


def read_netcdf(path: Path) -> np.ndarray:
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        return file["cube"][:]


def write_hdf5(path: Path, cube: np.ndarray) -> None:
    with h5py.File(path, "w") as file:
        data = file.create_dataset("cube", data=cube, compression=1)
        data.attrs["Dimension_Labels"] = "Line, Sample, Wavelength"


def read_hdf5(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return file["cube"][:]


def write_mat_73(path: Path, cube: np.ndarray) -> None:
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("cube", data=np.ascontiguousarray(cube.T), compression=1)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def write_mat(path: Path, cube: np.ndarray, **options: object) -> None:
    savemat(path, {"cube": cube}, **options)


def write_lan(path: Path, cube: np.ndarray) -> None:
    header = struct.pack("<6shh6xii104x", b"HEAD74", 2, *cube.shape[::-1])
    path.write_bytes(header + cube.transpose(0, 2, 1).astype("<i2").tobytes())


def write_envi(path: Path, cube: np.ndarray) -> None:
    spectral.envi.save_image(str(path), cube, interleave="bil")


def read_raw(path: Path) -> np.ndarray:
    """The quickest way that `spectral` has: `load` would convert to floats."""
    return np.array(spectral.open_image(str(path)).open_memmap(interleave="source"))


FORMATS: dict[str, tuple[str, Callable[[Path, np.ndarray], object], Callable[[Path], object]]] = {
    "ENVI, BIL": (".hdr", write_envi, read_raw),
    "ERDAS LAN": (".lan", write_lan, read_raw),
    ".npy": (".npy", np.save, np.load),
    ".npy, Fortran order": (".npy", lambda path, cube: np.save(path, np.asfortranarray(cube)), np.load),
    "GeoTIFF, by pixel": (".tif", write_tiff, read_tiff),
    "GeoTIFF, by band": (".tif", partial(write_tiff, interleave="band"), read_tiff),
    "GeoTIFF, tiled, deflate": (
        ".tif",
        partial(write_tiff, tiled=True, compress="deflate", zlevel=1),
        read_tiff,
    ),
    "NetCDF": (".nc", write_netcdf, read_netcdf),
    "NetCDF, deflate": (".nc", partial(write_netcdf, zlib=True, complevel=1), read_netcdf),
    "HDF5, deflate": (".h5", write_hdf5, read_hdf5),
    "MATLAB 5": (".mat", write_mat, loadmat),
    "MATLAB 7, deflate": (".mat", partial(write_mat, do_compression=True), loadmat),
    "MATLAB 7.3, deflate": (".mat", write_mat_73, read_hdf5),
}


def measure(source: Path, read: Callable[[Path], object], cube: np.ndarray, threads: int, rounds: int) -> str:
    target = source.with_suffix(".clk")
    jobs = {
        "library": lambda: read(source),
        "memory": lambda: encode(cube, threads=threads),
        "file": lambda: encode_file(source, target, Settings(threads=threads), force=True),
    }
    seconds = best_of(rounds, jobs)
    ratio = seconds["file"] / (seconds["library"] + seconds["memory"])
    return " | ".join([*(f"{taken:.2f} s" for taken in seconds.values()), f"{ratio:.2f}"])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lines", type=int, default=768)
    options.add_argument("--format", default="", help="only the formats whose name starts so")
    options.add_argument("--repeats", type=int, default=2)
    arguments = options.parse_args()
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    print("| scene | format | threads | library reads | `encode` | `encode_file` | ratio |")
    print("|---|---|---|---|---|---|---|")
    for scene in scenes(arguments):
        with TemporaryDirectory(dir=arguments.scratch) as scratch:
            write_flight_line(scene, Path(scratch, "line.hdr"), arguments.lines, "bip")
            cube = open_scene(Path(scratch, "line.hdr")).cube
            cube = cube.astype(cube.dtype.newbyteorder("="))
        for name, (suffix, write, read) in FORMATS.items():
            if not name.startswith(arguments.format) or (suffix == ".lan" and cube.itemsize > 2):
                continue
            with TemporaryDirectory(dir=arguments.scratch) as scratch:
                write(source := Path(scratch, f"cube{suffix}"), cube)
                for threads in arguments.threads:
                    cells = measure(source, read, cube, threads, arguments.repeats)
                    print(f"| {scene.stem} | {name} | {threads} | {cells} |", flush=True)
                if not np.array_equal(decode(source.with_suffix(".clk")), cube):
                    raise SystemExit(f"the stream of the {name} file differs from the cube")


if __name__ == "__main__":
    main()
