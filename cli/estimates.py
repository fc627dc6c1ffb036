"""What `upsample` and `sharpen` share: the sampler's options, and how an estimate is reported."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from .console import progress_bar, say
from .frames import camera_of, parse_offset

if TYPE_CHECKING:
    from ..ground.ddsr.files import Shot

Offset = Annotated[
    str | None,
    Option(
        metavar="LINE,SAMPLE", help="A first guess at the frame's corner in the cube. The default is 0,0."
    ),
]
Scale = Annotated[
    float | None, Option(metavar="N", help="A first guess at how many times finer the frame is, 1 to 8.")
]
Noise = Annotated[
    float | None, Option(metavar="SIGMA", help="The frame's, in full scales. The default is an estimate.")
]
Steps = Annotated[
    int | None,
    Option(metavar="N", help="Of the diffusion, up to 1000. The shipped weights take 6 to 12."),
]
Samples = Annotated[int | None, Option(metavar="N", help="To average, an even number. The default is 2.")]
Weights = Annotated[Path | None, Option(metavar="FILE", help="From `train-ddsr`, not the shipped ones.")]
Seed = Annotated[int, Option(metavar="N", help="Of the samples.")]
_PROGRESS_STEPS = 10_000


def shot_of(
    frame: Path, camera: str | None, linear: bool, srgb: bool, offset: str | None, scale: float | None
) -> "Shot":
    from ..ground.ddsr.files import Shot

    return replace(Shot.of(frame, camera_of(camera, linear, srgb)), offset=parse_offset(offset), scale=scale)


@contextmanager
def share_bar(label: str) -> Iterator[Callable[[float], None]]:
    """A function to call with each share of the work that is done."""
    with progress_bar(label, _PROGRESS_STEPS) as advance:
        yield lambda share: advance(round(share * _PROGRESS_STEPS))


def say_headers(paths: list[Path]) -> None:
    """The cube's, and then the spread's."""
    for path in paths[::-2]:
        say(path)
