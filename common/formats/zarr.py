"""Zarr stores, of version 2 or 3, that are folders."""

import base64
import json
import struct
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import zarr

from ..cube.scene import Scene
from .conventions import scene_of
from .request import Request
from .variables import Variable

_DIMS = "_ARRAY_DIMENSIONS"  # where xarray and GDAL name the axes in version 2


def read(request: Request) -> Scene:
    # Consolidated metadata may be stale, and saves nothing on a disk.
    warnings.filterwarnings("ignore", "Object at .* is not recognized")  # such as a README, or GDAL's notes
    store = zarr.storage.LocalStore(request.path, read_only=True)
    root = zarr.open(store, mode="r", use_consolidated=False)
    nodes = (
        {request.path.stem: root} if isinstance(root, zarr.Array) else {"": root, **dict(root.members(None))}
    )
    arrays = sorted(name for name, node in nodes.items() if isinstance(node, zarr.Array))
    groups = {name: _attributes(nodes[name]) for name in sorted(nodes) if name not in arrays}
    variables = [each for name in arrays for each in _variables(name, nodes[name])]
    return scene_of(request, variables, groups, bands_last=True)


def _variables(name: str, array: Any) -> Iterator[Variable]:
    metadata, attributes = array.metadata, _attributes(array)
    dims = array.attrs.get(_DIMS) or getattr(metadata, "dimension_names", None) or ()
    fill = attributes.pop("_FillValue", None)
    if isinstance(fill, str) and array.dtype.kind == "f":  # as xarray writes it in version 3
        (fill,) = struct.unpack("<d", base64.standard_b64decode(fill))
    # Every array has a fill value, and zero is only the default, unless version 2 holds CF's there.
    if fill is None and (array.fill_value or _DIMS in array.attrs):
        fill = array.fill_value
    attributes |= {} if fill is None else {"_FillValue": fill}
    if isinstance(crs := array.attrs.get("_CRS"), dict) and "wkt" in crs:  # as GDAL writes it
        del attributes["_CRS"]
        attributes["grid_mapping"] = f"{name.rpartition('/')[2]}_crs"
        yield Variable.of(f"{name}_crs", np.array(0), attributes={"crs_wkt": crs["wkt"]})
    dims = tuple(dim or "" for dim in dims)
    yield Variable(
        name, array.shape, array.dtype, lambda: nullcontext(array.__getitem__), dims, attributes, array.chunks
    )


def _attributes(node: Any) -> dict[str, Any]:
    def is_flat(value: Any) -> bool:
        values = value if isinstance(value, list) else [value]
        return all(isinstance(each, str | int | float) for each in values)

    return {
        key: value if is_flat(value) else json.dumps(value)
        for key, value in node.attrs.items()
        if key != _DIMS
    }
