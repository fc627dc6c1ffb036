"""Training the network: Adam under a cosine schedule, with checkpoints to resume from."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch

from ....common.base.outputs import check_targets, write_file
from ....common.errors import ModelError, OptionError
from ....common.files import scene_files
from ..diffusion.devices import best_device
from ..diffusion.network import Denoiser
from ..diffusion.presets import SMALL, Preset, Stage
from ..diffusion.schedule import STEPS
from ..diffusion.weights import Weights, read_weights
from .examples import Source, draw_batch

_CHECKPOINT_SECONDS = 60
_WARM_UP = 200
_FINAL_RATE = 1e-6
_log = logging.getLogger(__name__)


def checkpoint_of(target: Path) -> Path:
    return target.with_name(f"{target.name}.checkpoint")


def train(
    cubes: Sequence[Path],
    target: Path,
    preset: Preset = SMALL,
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
    progress: Callable[[int], None] = lambda done: None,
) -> None:
    """Write weights for these cubes. The same call after an interruption goes on from the checkpoint."""
    steps, checkpoint = steps or preset.training_steps, checkpoint_of(target)
    inputs = [path for cube in cubes for path in scene_files(cube)]
    check_targets([target], force=force, inputs=inputs)
    sources = [Source(cube, preset) for cube in cubes]
    torch.manual_seed(seed)
    weights = Weights(
        Denoiser(preset).to(best_device()).train(),
        np.stack([source.mean for source in sources]),
        np.stack([source.covariance for source in sources]),
        {"preset": preset.name, "steps": steps, "seed": seed, "cubes": [cube.stem for cube in cubes]},
    )
    optimiser = torch.optim.Adam(weights.denoiser.parameters(), betas=(0.9, 0.999), fused=True)
    done = _resume(checkpoint, weights, optimiser) if checkpoint.exists() else 0
    progress(done)
    saved, losses = time.monotonic(), []
    for step in range(done, steps):
        optimiser.param_groups[0]["lr"] = learning_rate(preset, step, steps)
        # Each step has its own seed, so a resumed run is the run that would have been.
        random = np.random.default_rng([seed, step])
        losses.append(_learn(weights.denoiser, optimiser, sources, stage_at(preset, step / steps), random))
        if not math.isfinite(losses[-1]):
            raise ModelError(f"training diverged at step {step:,}. Try another --seed.")
        if time.monotonic() - saved >= _CHECKPOINT_SECONDS:
            write_file(checkpoint, weights.pack(_state(optimiser)), force=True, inputs=inputs)
            _log.info(f"step {step + 1:,} of {steps:,}: loss {np.mean(losses):.4f}")
            saved, losses = time.monotonic(), []
        progress(1)
    write_file(target, weights.pack(), force=force, inputs=inputs)
    checkpoint.unlink(missing_ok=True)


def learning_rate(preset: Preset, step: int, steps: int) -> float:
    rate = _FINAL_RATE + (preset.learning_rate - _FINAL_RATE) * (1 + math.cos(math.pi * step / steps)) / 2
    return rate * min(1, (step + 1) / _WARM_UP) if preset.whitened else rate


def stage_at(preset: Preset, share: float) -> Stage:
    ends = accumulate(stage.share for stage in preset.stages)
    return next(stage for stage, end in zip(preset.stages, ends, strict=True) if share < end)


def _learn(
    denoiser: Denoiser,
    optimiser: torch.optim.Adam,
    sources: list[Source],
    stage: Stage,
    random: np.random.Generator,
) -> float:
    preset, device = denoiser.preset, best_device()
    torch.manual_seed(int(random.integers(2**62)))
    clean = torch.from_numpy(draw_batch(sources, preset, stage.size, stage.batch, random)).to(device)
    shares = (np.arange(stage.batch) + random.random(stage.batch)) / stage.batch
    if preset.whitened:
        shares = 0.02 * shares + 0.4 * shares**2 + 0.58 * shares**8  # most near the noise of a frame
    times = torch.from_numpy(np.minimum(1 + STEPS * shares, STEPS).astype(np.int64)).to(device)
    with denoiser.precision():
        loss = denoiser.loss(clean, times, torch.randn_like(clean))
    optimiser.zero_grad()
    loss.backward()
    if preset.whitened:
        torch.nn.utils.clip_grad_norm_(denoiser.parameters(), 0.5, foreach=True)
    optimiser.step()
    return loss.item()


def _state(optimiser: torch.optim.Adam) -> dict[str, torch.Tensor]:
    states = optimiser.state_dict()["state"].items()
    return {f"{index}/{name}": value for index, state in states for name, value in state.items()}


def _resume(checkpoint: Path, weights: Weights, optimiser: torch.optim.Adam) -> int:
    """Load a checkpoint of this very run, and say how many steps it has behind it."""
    earlier, tensors = read_weights(checkpoint)
    if earlier.recipe != weights.recipe or not np.allclose(earlier.means, weights.means) or not tensors:
        raise OptionError(
            f"{checkpoint} is of a run with other cubes or options. Repeat that command, or remove the file."
        )
    weights.denoiser.load_state_dict(earlier.denoiser.state_dict())
    for index, parameter in enumerate(weights.denoiser.parameters()):
        # The fused optimiser needs its moments laid out in memory as the parameter is.
        moments = {
            name: torch.empty_like(parameter).copy_(tensors[f"{index}/{name}"])
            for name in ("exp_avg", "exp_avg_sq")
        }
        optimiser.state[parameter] = moments | {"step": tensors[f"{index}/step"].to(parameter.device).clone()}
    done = int(tensors["0/step"])
    _log.info(f"going on from step {done:,} of {checkpoint}")
    return done
