"""The options that several commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from ..common.errors import OptionError
from .bounds import parse_bounds, parse_by_band

if TYPE_CHECKING:
    from ..onboard.settings import Settings

Rate = Annotated[
    float | None,
    Option("--rate", metavar="BITS", help="Bits a sample at most, with all but a --model counted."),
]
Snr = Annotated[float | None, Option("--snr", metavar="DB", help="Signal-to-noise ratio to reach.")]
MaxError = Annotated[
    str | None,
    Option(
        "--max-error",
        metavar="M[,M...]|FILE",
        help="Bound on every sample's error: one number, or one for each band as a list or a text file.",
    ),
]
SamplingRate = Annotated[
    float | None,
    Option(
        "--sampling-rate",
        metavar="SHARE",
        help="Code each band alone, and keep this share (0 to 1) of each block's observations.",
    ),
]
WithinNoise = Annotated[
    float | None,
    Option("--within-noise", metavar="K", help="Keep each band's RMS error within K times its noise."),
]
Weights = Annotated[
    str | None,
    Option(
        "--weights",
        metavar="noise|FILE",
        help="Weigh each band's error: by its noise, or by a number for each band as a list or a text file.",
    ),
]
Layers = Annotated[
    str | None,
    Option("--layers", metavar="R,R...|none", help="Bits a sample at which the stream can be cut."),
]
Mask = Annotated[
    Path | None,
    Option("--mask", metavar="FILE", help="An image that is not 0 where pixels get only the preview."),
]
MaskAbove = Annotated[
    str | None,
    Option(
        "--mask-above",
        metavar="NM:VALUE,...",
        help="Pixels that pass every VALUE, in the bands nearest to NM, get only the preview.",
    ),
]
Saturation = Annotated[
    float | None,
    Option(
        "--saturation",
        metavar="V",
        help="Samples from V on come back exactly. By default, a pile at 2^n - 1.",
    ),
]
Effort = Annotated[str, Option("--effort", metavar="fast|best", help="Best is smaller and slower.")]
Model = Annotated[
    Path | None, Option("--model", metavar="FILE", help="A model from `cubelink train`, not the shipped one.")
]
Nodata = Annotated[
    float | None,
    Option("--nodata", metavar="VALUE", help="The no-data value, in place of the header's."),
]
Variable = Annotated[
    str | None,
    Option("--variable", metavar="NAME", help="The cube, in a NetCDF, HDF5 or .mat file that has several."),
]
Axes = Annotated[
    str | None,
    Option("--axes", metavar="ORDER", help="Such as bands,lines,samples, where the file does not say."),
]
Threads = Annotated[
    int | None, Option("--threads", metavar="N", min=1, help="Threads to use. The default is every core.")
]
Force = Annotated[bool, Option("--force", "-f", help="Replace outputs that exist.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def settings_of(
    rate: float | None = None,
    snr: float | None = None,
    max_error: str | None = None,
    sampling_rate: float | None = None,
    effort: str = "fast",
    model: Path | None = None,
    threads: int | None = None,
    *,
    within_noise: float | None = None,
    weights: str | None = None,
    layers: str | None = None,
    mask_above: str | None = None,
    saturation: float | None = None,
) -> "Settings":
    from ..common.fidelity import Fidelity
    from ..onboard.settings import Settings

    if model:  # so that a bad one is named before any link is set up
        from ..common.codec.model import load_model

        load_model(model)
    bounds = None if max_error is None else parse_bounds(max_error)
    fidelity = Fidelity.of(rate, snr, bounds, sampling_rate, within_noise)
    by_band = None if weights is None else _parse_weights(weights)
    return Settings(
        fidelity,
        effort.lower(),
        model,
        threads,
        by_band,
        _parse_layers(layers),
        _parse_thresholds(mask_above),
        saturation,
    )


def _parse_weights(text: str) -> Literal["noise"] | tuple[float, ...]:
    return (
        "noise"
        if text.strip().lower() == "noise"
        else tuple(parse_by_band(text, "--weights", ("weight", "weights")))
    )


def _parse_layers(text: str | None) -> tuple[float, ...]:
    try:
        return (
            ()
            if text is None or text.strip().lower() == "none"
            else tuple(map(float, re.sub("[,;]", " ", text).split()))
        )
    except ValueError:
        raise OptionError(
            f"--layers takes bits a sample, such as 0.05,0.25,1, or none, and not {text!r}"
        ) from None


def _parse_thresholds(text: str | None) -> tuple[tuple[float, float], ...]:
    try:
        pairs = [] if text is None else [item.split(":") for item in re.split("[,;]", text.strip(",; "))]
        return tuple((float(band.strip().lower().removesuffix("nm")), float(value)) for band, value in pairs)
    except ValueError:
        raise OptionError(
            f"--mask-above takes NM:VALUE pairs, such as 450:9000,1650:3000, and not {text!r}"
        ) from None


def parse_lines(text: str, count: int, option: str = "--lines") -> range:
    """The lines that START:STOP or one number names, in a scene of `count`."""
    return _parse_run(text, count, f"{option} takes START:STOP, such as 100:200")


def parse_bands(text: str, count: int) -> list[int]:
    """The bands that a list of numbers and START:STOP runs names, in a scene of `count`."""
    usage = "--bands takes numbers and START:STOP runs, such as 29,19,9 or 0:100,120:"
    bands: list[int] = []
    for word in text.replace(",", " ").split():
        run = _parse_run(word, count, usage)
        if not run or run.stop > count:
            raise OptionError(f"--bands {word} is not among the scene's bands, which are 0 to {count - 1}")
        bands += run
    return bands


def _parse_run(text: str, count: int, usage: str) -> range:
    match = re.fullmatch(r"(\d{1,18})|(\d{0,18})\s*:\s*(\d{0,18})", text.strip())
    if not match:
        raise OptionError(f"{usage}, and not {text!r}")
    only, start, stop = match.groups()
    return range(int(only), int(only) + 1) if only else range(int(start or 0), int(stop or count))
