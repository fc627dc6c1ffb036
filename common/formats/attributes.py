"""Another format's tags and attributes as a scene's fields."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..cube.fields import (
    COMMENTS,
    GAINS,
    OFFSETS,
    UNITS,
    VALID_RANGE,
    WKT2,
    assign,
    braced,
    canonical,
    has_classes,
    listed,
    number_text,
)
from .envi import LAYOUT_KEYS

COMMENTS_TAG = "header comments"
# Readers of ENVI know these only with spaces, which other formats turn into underscores.
_ENVI_KEYS = (
    *(GAINS, OFFSETS, UNITS),
    *("acquisition time", "band names", "bbl", "class lookup", "class names", "cloud cover", "default bands"),
    *("cubelink mode", "cubelink model", "cubelink omitted", "cubelink version", "cubelink transform"),
    *(WKT2, VALID_RANGE),
    *("coordinate system string", "geo points", "map info", "pixel size", "projection info", "rpc info"),
    *("default stretch", "description", "file type", "fwhm", "reflectance scale factor", "sensor type"),
    *("solar irradiance", "sun azimuth", "sun elevation", "wavelength", "wavelength units"),
    *("x start", "y start"),
)
_BRACED = ("coordinate system string", "description", "map info")
# What these say of an earlier file is not true of the samples as they are read.
_STALE = (*LAYOUT_KEYS, "data ignore value", "file compression", "major frame offsets", "minor frame offsets")


def texts_of(value: Any) -> list[str]:
    """The items of a number, a string or an array of either."""
    return [
        item.decode(errors="surrogateescape") if isinstance(item, bytes) else str(item)
        for item in np.asarray(value).ravel()
    ]


def add_attributes(fields: dict[str, str], attributes: Mapping[str, Any]) -> None:
    for key, value in attributes.items():
        name, texts = canonical(key), texts_of(value)
        text = texts[0].strip() if len(texts) == 1 else listed(texts)
        if not texts or name in _STALE or (name == "file type" and not has_classes({name: text})):
            continue
        if (name in _BRACED or "\n" in text) and name != COMMENTS_TAG and not text.startswith("{"):
            text = braced([text])
        add_field(fields, COMMENTS if name == COMMENTS_TAG else key, text)


def add_field(fields: dict[str, str], key: str, text: str) -> None:
    name = canonical(key)
    fields[name if name in _ENVI_KEYS else key] = text


def add_scaling(fields: dict[str, str], gains: Sequence[float], offsets: Sequence[float]) -> None:
    """The samples stay as stored. A value is a sample times its band's gain, plus its offset."""
    if set(gains) != {1} or any(offsets):
        assign(fields, GAINS, braced(map(number_text, gains)))
        assign(fields, OFFSETS, braced(map(number_text, offsets)))
