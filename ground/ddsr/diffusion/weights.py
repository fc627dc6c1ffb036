"""Trained weights as safetensors files, which hold numbers and text and never code."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from ....common.base.inputs import check_file, reading
from ....common.camera.bands import BANDS
from ....common.errors import ModelError
from .network import Denoiser
from .presets import PRESETS

SHIPPED = Path(__file__).parents[1] / "data" / "aerial-1.safetensors"
_KEY = "cubelink ddsr 1"


@dataclass(frozen=True)
class Weights:
    denoiser: Denoiser
    means: np.ndarray  # (cubes, 31), of the spectra of each cube that it learnt from
    covariances: np.ndarray  # (cubes, 31, 31)
    recipe: dict[str, object]  # how it was trained

    def pack(self, extra: dict[str, torch.Tensor] | None = None) -> bytes:
        tensors = self.denoiser.state_dict() | (extra or {})
        tensors |= {"means": torch.tensor(self.means), "covariances": torch.tensor(self.covariances)}
        plain = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        return save(plain, {_KEY: json.dumps(self.recipe)})


def read_weights(path: Path) -> tuple[Weights, dict[str, torch.Tensor]]:
    """The weights in a file, and its other tensors: those of the optimiser, if it is a checkpoint."""
    check_file(path)
    try:
        with reading(path), safe_open(path, "pt") as file:
            recipe = json.loads((file.metadata() or {})[_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        denoiser = Denoiser(PRESETS[recipe["preset"]])
        finite = all(tensor.isfinite().all() for tensor in tensors.values())
        denoiser.load_state_dict({name: tensors.pop(name) for name in denoiser.state_dict()})
        means = tensors.pop("means").double().numpy().reshape(-1, BANDS)
        covariances = tensors.pop("covariances").double().numpy().reshape(len(means), BANDS, BANDS)
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError):
        raise ModelError(f"{path} is damaged, or is not a file that `cubelink train-ddsr` wrote") from None
    if not finite or not len(means):
        raise ModelError(f"{path} is damaged: it lacks numbers, or has some that are not finite")
    return Weights(denoiser.eval(), means, covariances, recipe), tensors
