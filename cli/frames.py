"""The options by which a command is told of a frame and its camera."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..common.errors import OptionError

if TYPE_CHECKING:
    from ..common.container.frames import CameraInfo
    from ..onboard.ingest.frames import Attachment

Camera = Annotated[
    str | None,
    Option(
        "--camera", metavar="CSV|cie1931", help="The camera's response. Without it, a frame is an sRGB photo."
    ),
]
Linear = Annotated[bool, Option("--linear", help="The frame's values are proportional to light.")]
Srgb = Annotated[bool, Option("--srgb", help="The frame's values have the sRGB curve.")]
Frames = Annotated[
    list[str] | None,
    Option(
        "--frame",
        metavar="FILE[@LINE,SAMPLE]",
        help="An RGB frame that goes with the cube, and its place there. {name}.jpg is beside each cube.",
    ),
]
Upsample = Annotated[bool, Option("--upsample", help="Estimate a cube from each companion frame.")]
_NUMBER = r"\s*([-+]?(?:\d{1,13}\.?\d*|\.\d+))\s*"


def camera_of(camera: str | None, linear: bool, srgb: bool, offset: str | None = None) -> "CameraInfo":
    from ..common.camera.response import camera_response
    from ..common.container.frames import CameraInfo

    if linear and srgb:
        raise OptionError("give --linear or --srgb, and not both")
    response = () if camera is None else tuple(camera_response(camera).ravel().tolist())
    line, sample = map(round, parse_offset(offset))
    return CameraInfo(response, "linear" if linear else "srgb" if srgb else "", (line, sample))


def parse_offset(text: str | None) -> tuple[float, float]:
    if not (match := re.fullmatch(f"{_NUMBER}[,; ]{_NUMBER}", text or "0,0")):
        raise OptionError(f"an offset is LINE,SAMPLE in the cube's pixels, such as 0,-40.5, and not {text!r}")
    return float(match[1]), float(match[2])


def attachments_of(
    frames: list[str], camera: str | None, linear: bool, srgb: bool, files: list[Path], *, watching: bool
) -> tuple["Attachment", ...]:
    if not frames:
        if camera or linear or srgb:
            raise OptionError("--camera, --linear and --srgb describe a frame, so give --frame too")
        return ()
    from ..onboard.ingest.frames import Attachment, check_frames
    from ..onboard.ingest.sources import stem_of

    attachments = []
    for text in frames:
        placed = None if os.path.isfile(text) else re.fullmatch(r"(.+)@([-+\d.,; ]+)", text)
        path, offset = placed.groups() if placed else (text, None)
        attachments.append(Attachment(bytes(Path(path)), camera_of(camera, linear, srgb, offset)))
    check_frames(attachments, [(file, stem_of(file)) for file in files], watching=watching)
    return tuple(attachments)
