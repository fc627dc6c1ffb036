"""A scene in, packets out."""

from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from pathlib import Path

import msgpack
import numpy as np
import xxhash

from ...common.base.buffers import Bytes
from ...common.base.threads import Workers
from ...common.container.header import MAX_STRIPS, Header
from ...common.container.models import DEFAULT, RAW_BANDS, shipped_names
from ...common.container.packets import MARGINS_KEY, MODEL_KEY, SCENE_KEY, Key, Kind, Packet
from ...common.container.trailer import file_bytes
from ...common.cube.interleave import interleave_of
from ...common.cube.scene import MAX_MARGIN_BYTES, Scene, check_dtype, check_shape
from ...common.cube.validity import for_coding
from ...common.errors import InputError, OptionError
from ...common.fidelity import Fidelity
from ..settings import EFFORTS, Settings

STRIP_PIXELS = 20480  # five groups
SEGMENT_PIXELS = 16 * STRIP_PIXELS
SEGMENT_VALUES = 1 << 27


def encode_packets(
    scene: Scene, settings: Settings, progress: Callable[[int], None] | None = None
) -> Iterator[Packet]:
    """The scene's packets, a segment at a time. `progress` is told of each batch of lines done."""
    from ...common.codec.model import load_model, shipped_model  # these load numba
    from .modes import code_segments

    _check(scene, settings.fidelity)
    scene = for_coding(scene, settings.fidelity.mode == "lossless")
    name = RAW_BANDS if settings.fidelity.mode == "sampling_rate" else DEFAULT
    model = load_model(settings.model) if settings.model else shipped_model(name)
    header = _header_of(scene, settings.fidelity, model.hash)
    packets = [first := Packet(SCENE_KEY, header.pack())]
    if model.hash not in shipped_names():
        packets.append(Packet(MODEL_KEY, model.packed))
    if header.has_margins:
        packets.append(Packet(MARGINS_KEY, msgpack.packb([scene.before, scene.after])))
    with Workers(settings.threads) as workers:
        segments = code_segments(
            scene.cube, header, model, EFFORTS[settings.effort], workers, len(bytes(first))
        )
        # Nothing leaves before the first segment is coded, as a rate may be refused until then.
        for index in range(header.segments):
            coded = next(segments)
            bodies = {Key(layer, index, Kind.BASIS): body for layer, body in enumerate(coded.bases)}
            for strip, own in enumerate(coded.strips):
                bodies |= {
                    Key(layer, index, Kind.STRIP, strip): body for layer, body in enumerate(own.bodies)
                }
            tag = tag_of(first.body, *bodies.values())
            yield from packets
            yield from (Packet(key, bodies[key], tag) for key in sorted(bodies))
            packets = []
            if progress:
                progress(len(header.segment_lines(index)))
            del coded, bodies


def tag_of(*bodies: Bytes) -> int:
    digest = xxhash.xxh3_64()
    for body in bodies:
        digest.update(body)
    return digest.intdigest() & 0xFFFFFFFF


def _check(scene: Scene, fidelity: Fidelity) -> None:
    cube = scene.cube
    if len(cube.shape) != 3:
        raise InputError(
            f"a cube has the axes (lines, samples, bands), and this array has the shape {cube.shape}"
        )
    check_shape(*cube.shape)
    check_dtype(cube.dtype)
    if scene.classes and fidelity.mode != "lossless":
        raise InputError("this is a class image, whose labels any error would change: code it losslessly")
    if len(fidelity.values) not in (0, 1, cube.shape[2]):
        raise OptionError(
            f"{len(fidelity.values)} maximum errors were given, and the cube has {cube.shape[2]} bands"
        )
    if scene.nodata is not None and not isinstance(scene.nodata, Real):
        raise OptionError(f"the no-data value must be a number, and {scene.nodata!r} was given")
    if fidelity.mode == "lossless" and len(scene.before) + len(scene.after) > MAX_MARGIN_BYTES:
        raise InputError(f"more than {MAX_MARGIN_BYTES:,} bytes stand before and after the samples")


def _header_of(scene: Scene, fidelity: Fidelity, model: bytes) -> Header:
    lines, samples, bands = map(int, scene.cube.shape)
    if lines * samples <= 1.6 * STRIP_PIXELS and lines * samples * bands <= SEGMENT_VALUES:
        strip_lines = lines
    else:
        strip_lines = 16 * min(max(round(STRIP_PIXELS / samples / 16), 1), max(256 // samples, 4))
    strips = -(-lines // strip_lines)
    most = min(SEGMENT_PIXELS, SEGMENT_VALUES / bands) // (strip_lines * samples)
    segments = -(-strips // min(max(int(most), 1), MAX_STRIPS))
    margins = fidelity.mode == "lossless" and bool(scene.before or scene.after)
    nodata = None if scene.nodata is None else float(scene.nodata)
    layout = (lines, samples, bands), scene.cube.dtype, scene.interleave, strip_lines, -(-strips // segments)
    return Header(*layout, fidelity, model, nodata, margins, scene.fields)


def encode(
    cube: np.ndarray,
    *,
    rate: float | None = None,
    snr: float | None = None,
    max_error: float | Sequence[float] | np.ndarray | None = None,
    sampling_rate: float | None = None,
    effort: str = "fast",
    nodata: float | None = None,
    model: str | Path | None = None,
    threads: int | None = None,
) -> bytes:
    """A cube of (lines, samples, bands) as a stream. It is lossless unless a fidelity is given."""
    fidelity = Fidelity.of(rate, snr, max_error, sampling_rate)
    settings = Settings(fidelity, effort, Path(model) if model else None, threads)
    if np.ma.is_masked(cube):
        raise InputError("a mask would be lost: fill the masked samples, and name their value with `nodata`")
    cube = np.asarray(cube)
    scene = Scene(cube, interleave=interleave_of(cube) if cube.ndim == 3 else "bip", nodata=nodata)
    return file_bytes(encode_packets(scene, settings))
