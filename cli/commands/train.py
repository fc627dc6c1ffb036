"""The command `train`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from .. import options
from ..batch import files_in
from ..console import progress_bar, say

if TYPE_CHECKING:
    from ...workflows.evaluate_model import Verdict

_ROWS = {"max_error": "with a bounded error ", "lossless": "lossless             ", "sampling_rate": "bytes"}


def train(
    sources: Annotated[
        list[Path], Argument(metavar="IN...", help="Cubes of your sensor, or folders of them.")
    ],
    target: Annotated[Path, Option("--out", metavar="MODEL", help="The file to write, such as mine.clm.")],
    method: Annotated[str, Option(metavar="tipml|pca", help="How U is fitted.")] = "tipml",
    pattern: Annotated[
        str,
        Option(
            metavar="auto|only|none",
            help="Keep the detector's gains and offsets if they pay. `only` trains no U, and is quick.",
        ),
    ] = "auto",
    sampling_rate: Annotated[
        float | None, Option(metavar="SHARE", help="Train on raw bands, for encoding with this share.")
    ] = None,
    check: Annotated[
        list[Path] | None,
        Option(metavar="CUBE", help="Compare on this cube or folder, and so train on all of IN. Repeatable."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same model.")] = 0,
    nodata: options.Nodata = None,
    variable: options.Variable = None,
    axes: options.Axes = None,
    force: options.Force = False,
) -> None:
    """Train a model on your own cubes.

    It ends by comparing the model with the shipped one, on the end of each cube, which it holds out.
    """
    from ...common.files import CUBE_SUFFIXES, Choice
    from ...ground.training.train import TrainingOptions
    from ...workflows.evaluate_model import judge
    from ...workflows.train_model import train_file

    model, unseen = train_file(
        files_in(sources, CUBE_SUFFIXES),
        files_in(check or [], CUBE_SUFFIXES),
        target,
        TrainingOptions(method.lower(), sampling_rate, seed, pattern.lower()),
        nodata=nodata,
        choice=Choice(variable, axes),
        force=force,
        progress=progress_bar,
    )
    say(f"{target}: model {model.hash.hex()}, {len(model.packed):,} bytes")
    if kept := model.pattern:
        say(f"It holds a pattern of {kept.samples} samples by {kept.bands} bands: {len(kept.body):,} bytes.")
    for line in describe_verdict(judge(unseen, target, sampling_rate), sampling_rate):
        say(line)


def describe_verdict(verdict: "Verdict | None", sampling_rate: float | None) -> Iterator[str]:
    if verdict is None:
        yield (
            "The new model was NOT compared with the shipped one: "
            "the data held out is too little to tell, or codes without any error."
        )
        return
    gain = verdict.gain
    if sampling_rate:
        yield f"At sampling rate {sampling_rate:g} on data held out, against the shipped model:"
        yield f"  SNR    {gain:+.2f} dB"
        difference = f"{abs(gain):.2f} dB {'higher' if gain > 0 else 'lower'} SNR"
    else:
        yield "Bytes for the same fidelity on data held out, against the shipped model:"
        difference = f"{abs(gain):.1f}% {'fewer' if gain > 0 else 'more'} bytes"
    for key, ratio in verdict.ratios.items():
        yield f"  {_ROWS[key] if isinstance(key, str) else f'at {key:<4g} bits a sample'}  {ratio - 1:+.1%}"
    if verdict.is_even:
        yield f"The new model is about as good as the shipped one: {difference}."
    elif gain > 0:
        yield f"The new model is better than the shipped one: {difference}."
    else:
        yield f"The new model is WORSE than the shipped one: {difference}. Encode without --model."
