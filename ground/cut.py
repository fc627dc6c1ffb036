"""A smaller stream from the first layers of a larger one. Nothing is decoded."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..common.base.buffers import Bytes
from ..common.base.outputs import atomic_outputs
from ..common.base.ranged import StorageOptions
from ..common.container.extent import Cut
from ..common.container.packets import CUT_KEY, INDEX_KEY, MARGINS_KEY, PARITY_KEY, Key, Kind
from ..common.container.trailer import trailer, trailer_size
from ..common.errors import IncompleteError, OptionError
from ..common.fidelity import Fidelity
from .decoder.contents import Contents
from .files import Sources, reading_stream

_OUTSIDE_THE_RATE = (Kind.MODEL, Kind.FRAME)


@dataclass(frozen=True)
class Kept:
    size: int  # of the file
    layers: int
    fitting: int  # more than `layers`, if the next is incomplete
    of_layers: int
    values: int  # of the cube
    raw_bytes: int


def cut_file(
    sources: Sources,
    target: str | Path,
    rate: float,
    *,
    force: bool = False,
    storage_options: StorageOptions = None,
) -> Kept:
    """Write the whole layers that fit in `rate` bits a sample as a complete stream, with a new trailer."""
    rate = Fidelity.of(rate=rate).value
    with reading_stream(sources, storage_options) as stream:
        values, count = math.prod(stream.header.shape), len(stream.layer_names())
        rates = layer_rates(stream)
        fitting = max((at + 1 for at, needed in enumerate(rates) if needed <= rate), default=0)
        if not fitting:
            raise OptionError(
                f"the preview alone takes {rates[0]:g} bits a sample, so the stream cannot be cut at"
                f" {rate:g}. To go lower, encode it again."
            )
        if stream.lacks_model():
            raise IncompleteError("the stream is cut short or damaged: it lacks its model")
        coverage = stream.coverage(most=fitting)
        worst = min(coverage, key=lambda run: run.layers if run.layers < run.expected else fitting)
        layers = worst.layers if worst.layers < worst.expected else fitting
        if not layers:
            worst.check()
        size = _write(stream, layers, rates[layers - 1], Path(target), force)
        return Kept(size, layers, fitting, count, values, values * stream.header.dtype.itemsize)


def layer_rates(stream: Contents) -> list[float]:
    """The least rate at which a cut keeps each layer, rounded up to four digits."""
    rates = []
    for layers in range(1, len(stream.layer_names()) + 1):
        sizes = _sizes(stream, layers, _cut_packet(stream, layers, 1.0))
        size = sum(size for key, size in sizes.items() if key.kind not in _OUTSIDE_THE_RATE)
        rate = 8 * (size + trailer_size(sizes)) / math.prod(stream.header.shape)
        digits = 3 - math.floor(math.log10(rate))
        rates.append(round(math.ceil(rate * 10**digits) / 10**digits, digits))
    return rates


def _cut_packet(stream: Contents, layers: int, rate: float) -> bytes:
    """None is needed by a stream that has never lost a layer."""
    if layers == len(stream.layer_names()) and not stream.cut:
        return b""
    return bytes(Cut(layers, rate).packet(stream.packets.scene_id))


def _sizes(stream: Contents, layers: int, cut: bytes) -> Mapping[Key, int]:
    def is_kept(key: Key) -> bool:
        if key in (CUT_KEY, PARITY_KEY, INDEX_KEY):
            return False
        return not cut or key.kind == Kind.FRAME or (key.layer < layers and key != MARGINS_KEY)

    sizes = {key: size for key, size in stream.packets.sizes.items() if is_kept(key)}
    return sizes | {CUT_KEY: len(cut)} if cut else sizes


def _write(stream: Contents, layers: int, rate: float, target: Path, force: bool) -> int:
    cut = _cut_packet(stream, layers, rate)
    sizes = _sizes(stream, layers, cut)

    def read(key: Key) -> Bytes:
        return cut if key == CUT_KEY else bytes(stream.packets.packet(key))

    if not cut and stream.lacks_margins():
        raise IncompleteError("the stream is cut short or damaged: it lacks the bytes around the samples")
    with atomic_outputs([target], force=force, inputs=stream.packets.paths) as (output,):
        for key in stream.packets.fetching(sorted(sizes), lambda key: [key]):
            output.write(read(key))
        output.write(end := trailer(sizes, read))
    return sum(sizes.values()) + len(end)
