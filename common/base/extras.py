"""Libraries that only some jobs need, and how to get one that is missing."""

from importlib.util import find_spec

from ..errors import CubelinkError

_EXTRAS = {
    "flask": "web",
    "fsspec": "remote",
    "h5py": "formats",
    "imagecodecs": "ddsr",
    "netCDF4": "formats",
    "prometheus_client": "web",
    "pyproj": "formats",
    "rasterio": "formats",
    "safetensors": "ddsr",
    "tifffile": "ddsr",
    "torch": "ddsr",
    "waitress": "web",
    "zarr": "zarr",
}


def require(job: str, *modules: str, extra: str | None = None) -> None:
    """`extra` is for a library that several extras have."""
    for module in modules:
        if find_spec(module) is None:
            raise CubelinkError(
                f"{job} needs {module}, which is not installed."
                f' Run: pip install "cubelink[{extra or _EXTRAS[module]}]"'
            )
