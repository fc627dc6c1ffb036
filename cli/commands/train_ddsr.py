"""The command `train-ddsr`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...common.errors import OptionError
from .. import options
from ..console import progress_bar, say


def train_ddsr(
    cubes: Annotated[
        list[Path], Argument(metavar="IN...", help="Cubes with wavelengths from 400 to 700 nm.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The weights to write, such as mine.safetensors.")],
    preset: Annotated[str, Option(metavar="small|paper", help="The paper's network needs a GPU.")] = "small",
    steps: Annotated[int | None, Option(metavar="N", min=1, help="The default is the preset's.")] = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32, help="Of the weights and the examples.")] = 0,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Train the network of `upsample` on your own cubes.

    It keeps FILE.checkpoint as it goes. After an interruption, the same command resumes.
    """
    from ...ground.ddsr import require_extra
    from ...ground.ddsr.diffusion.presets import PRESETS

    if not (chosen := PRESETS.get(preset.lower())):
        raise OptionError(f"--preset is {' or '.join(PRESETS)}, and not {preset!r}")
    require_extra("train-ddsr")
    from ...ground.ddsr.diffusion.devices import using_threads
    from ...ground.ddsr.training.train import train

    with using_threads(threads), progress_bar("training", steps or chosen.training_steps) as advance:
        train(cubes, out, chosen, steps, seed, force, advance)
    say(out)
