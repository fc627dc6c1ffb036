"""The two networks, each with the way it is trained and sampled."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    share: float  # of the training steps
    size: int  # of a square example
    batch: int


@dataclass(frozen=True)
class Preset:
    name: str
    whitened: bool  # it works on a prior's components, and learns only what the Gaussian misses
    channels: int  # the leading components, or bands, that the network sees
    widths: tuple[int, ...]
    blocks: int  # ResBlocks in each layer
    window: int  # of attention, in cells of the coarsest layer
    batch_norm: bool
    dropout: float
    stages: tuple[Stage, ...]
    learning_rate: float
    training_steps: int
    steps: int  # of sampling
    samples: int
    tile: int  # lines
    aspect: int  # of a tile: a wide one wastes less on margins, and its row is held in memory anyway
    margin: int  # around a tile, computed and thrown away


SMALL = Preset(
    name="small",
    whitened=True,
    channels=6,
    widths=(32, 48, 64),
    blocks=1,
    window=8,
    batch_norm=False,
    dropout=0.0,
    stages=(Stage(1.0, 32, 8),),
    learning_rate=2e-3,
    training_steps=20_000,
    steps=6,
    samples=2,
    tile=256,
    aspect=2,
    margin=32,
)
# The paper states neither its dropout nor the length of its two stages.
PAPER = Preset(
    name="paper",
    whitened=False,
    channels=31,
    widths=(64, 128, 256, 512),
    blocks=2,
    window=64,
    batch_norm=True,
    dropout=0.1,
    stages=(Stage(0.9, 256, 16), Stage(0.1, 482, 4)),
    learning_rate=1e-4,
    training_steps=200_000,
    steps=1000,
    samples=2,
    tile=384,
    aspect=1,
    margin=64,
)
PRESETS = {preset.name: preset for preset in (SMALL, PAPER)}
