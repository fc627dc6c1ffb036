"""What HDF-EOS5 keeps in a text of its own: the axes of its fields, and its grids."""

import io
import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...base.extras import require
from ..attributes import texts_of
from ..variables import Found, UnplacedError, Variable

if TYPE_CHECKING:
    from ..gdal import Grid

_EOS_GRID = re.compile(r"GROUP=GRID_\d+\s+GridName=\"(.*?)\"(.*?)GROUP=", re.DOTALL)
_EOS_FIELD = re.compile(
    r"(?:Grid|Swath)Name=\"(.*?)\"|FieldName=\"(.*?)\"\s+(?:DataType=\S+\s+)?DimList=\((.*?)\)"
)
_EOS_STAND_IN = """GROUP=GridStructure
GROUP=GRID_1
GridName="grid"
{}
GROUP=DataField
OBJECT=DataField_1
DataFieldName="image"
DimList=("YDim","XDim")
END_OBJECT=DataField_1
END_GROUP=DataField
END_GROUP=GRID_1
END_GROUP=GridStructure
END
"""


def with_eos_dims(variables: list[Variable]) -> list[Variable]:
    dims, owner = {}, ""
    for name, field, listed in _EOS_FIELD.findall(_eos_text(variables)):
        owner = name or owner
        dims[owner, field] = tuple(re.findall('"(.*?)"', listed))

    def named(variable: Variable) -> Variable:
        found = dims.get((_eos_owner(variable), variable.base), ())
        return replace(variable, dims=found) if found and len(found) == len(variable.shape) else variable

    return list(map(named, variables))


def _eos_text(variables: list[Variable]) -> str:
    parts = [each for each in variables if each.base.startswith("StructMetadata.")]
    return "".join(text for each in parts for text in texts_of(each.values()))


def _eos_owner(variable: Variable) -> str:
    return match[1] if (match := re.match("HDFEOS/(?:GRIDS|SWATHS)/(.*?)/", variable.name)) else ""


def eos_grid(found: Found, others: list[Variable], y: int, x: int) -> tuple["Grid", list[Variable]] | None:
    text = dict(_EOS_GRID.findall(_eos_text(others))).get(_eos_owner(found.variable))
    if text is None or not found.variable.name.startswith("HDFEOS/GRIDS/"):
        return None
    require("placing a cube on the map", "h5py", "rasterio")
    import h5py

    from ..gdal import grid_in, opened_in_memory

    stated = {"GridOrigin": "HE5_HDFE_GD_UL"} | dict(re.findall(r"(\w+)=(\(.*?\)|\S+)", text))
    shape = found.cube.shape[y], found.cube.shape[x]
    if (stated.get("YDim"), stated.get("XDim")) != tuple(map(str, shape)):
        raise UnplacedError("its HDF-EOS grid has another size")
    with h5py.File(content := io.BytesIO(), "w") as file:
        file.create_dataset("HDFEOS/GRIDS/grid/Data Fields/image", shape, "u1")
        description = _EOS_STAND_IN.format("\n".join(map("=".join, stated.items())))
        file["HDFEOS INFORMATION/StructMetadata.0"] = np.bytes_(description.encode(errors="replace"))
    with opened_in_memory("HDF5", {"grid.h5": content.getvalue()}) as image:
        grid = grid_in(image)
    if not (grid and grid.wkt):
        raise UnplacedError("GDAL cannot read its HDF-EOS grid")
    return grid, [each for each in others if each.base.startswith("StructMetadata.")]
