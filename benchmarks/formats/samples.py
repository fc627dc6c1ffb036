"""A cube as a file of each format, written and read by that format's own library."""

import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import rasterio
import spectral
import tifffile
import zarr
from scipy.io import loadmat, savemat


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


def write_netcdf_bands(path: Path, cube: np.ndarray) -> None:
    """Each chunk spans all lines, and the cube lies on a map."""
    with netCDF4.Dataset(path, "w") as file:
        dims = list(map(file.createDimension, ("band", "y", "x"), np.roll(cube.shape, 1)))
        for name, step in (("y", -30), ("x", 30)):
            file.createVariable(name, "f8", (name,))[:] = 5e5 + step * np.arange(len(file.dimensions[name]))
        file.createVariable("crs", "i4").crs_wkt = rasterio.CRS.from_epsg(32616).to_wkt()
        chunks = 1, *cube.shape[:2]
        variable = file.createVariable("cube", cube.dtype, dims, zlib=True, complevel=1, chunksizes=chunks)
        variable[:], variable.grid_mapping = cube.transpose(2, 0, 1), "crs"


def write_pages(path: Path, cube: np.ndarray) -> None:
    tifffile.imwrite(path, cube.transpose(2, 0, 1), photometric="minisblack")


def write_zarr(path: Path, cube: np.ndarray) -> None:
    zarr.create_array(path, data=cube, dimension_names=("y", "x", "band"))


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
    "TIFF, a page a band": (".tif", write_pages, tifffile.imread),
    "NetCDF": (".nc", write_netcdf, read_netcdf),
    "NetCDF, deflate": (".nc", partial(write_netcdf, zlib=True, complevel=1), read_netcdf),
    "NetCDF, a chunk a band": (".nc", write_netcdf_bands, read_netcdf),
    "HDF5, deflate": (".h5", write_hdf5, read_hdf5),
    "Zarr": (".zarr", write_zarr, lambda path: zarr.open_array(path)[:]),
    "MATLAB 5": (".mat", write_mat, loadmat),
    "MATLAB 7, deflate": (".mat", partial(write_mat, do_compression=True), loadmat),
    "MATLAB 7.3, deflate": (".mat", write_mat_73, read_hdf5),
}
