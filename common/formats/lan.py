"""ERDAS 7 .lan files.

`spectral` reads the header. Its image class is not used, because it takes 8-bit samples for signed ones
and 16-bit samples for little-endian ones whatever the header's order.
"""

import numpy as np
from spectral.io.erdas import read_erdas_lan_header

from ..cube.georeference import Transform, place
from ..cube.scene import Scene, check_shape
from ..errors import InputError
from .envi import Layout
from .raw import raw_scene
from .request import Request

_HEADER_BYTES = 128
_PACKINGS = {0: "u1", 2: "i2"}


def read(request: Request) -> Scene:
    headers = {order: read_erdas_lan_header(request.path, big) for big, order in enumerate("<>")}
    # No field gives the byte order, but in the wrong one the sizes are absurd.
    sizes = {order: (h["nrows"], h["ncols"], h["nbands"]) for order, h in headers.items()}
    order = min(sizes, key=lambda order: (min(sizes[order]) < 1, max(sizes[order])))
    header = headers[order]
    if header["packing"] not in _PACKINGS:
        raise InputError(
            "only 8- and 16-bit LAN files can be read. Convert it with `gdal_translate -of ENVI`."
        )
    check_shape(*sizes[order])
    dtype = np.dtype(order + _PACKINGS[header["packing"]])
    fields: dict[str, str] = {}
    width, height = header["xpixel_size"], header["ypixel_size"]
    if width and height:  # the header has the centre of the first pixel
        x, y = header["map_xcoord"] - width / 2, header["map_ycoord"] + height / 2
        place(fields, Transform(x, width, 0, y, 0, -height), None)
    return raw_scene(request, "its header", Layout(sizes[order], dtype, "bil", _HEADER_BYTES), fields)
