"""The reference decoder's reading of packets, and of the bodies that strips share."""

import hashlib
import io
import math
import struct
import zlib
from pathlib import Path
from types import SimpleNamespace

import msgpack
import numpy as np
import xxhash

from .reference_entropy import F, Words, context_of, integers, of_code, shift_of, signed

MODELS = Path(__file__).parents[2] / "common" / "data"
SCENE, MODEL, BASIS, STRIP, PATTERN = 0, 1, 2, 3, 5


def named(names, values, **defaults):
    return SimpleNamespace(**defaults | dict(zip([*names.split(), *defaults], values, strict=False)))


def inflate(data):
    return zlib.decompress(data, -15)


def packets(data):
    """Gives the stream's version, and the bodies by key."""
    found, versions = {}, {}
    while data:
        magic, version, size, body_size, checksum = struct.unpack_from("<3sBBII", data)
        key, body = tuple(msgpack.unpackb(data[13 : 13 + size])[:4]), data[17 + size :][:body_size]
        assert magic == b"CLK" and checksum == xxhash.xxh3_64_intdigest(body) % 2**32
        found[key], versions[key], data = body, version, data[17 + size + body_size :]
    return versions[0, 0, SCENE, 0], found


def parts(body):
    unpacker = msgpack.Unpacker(io.BytesIO(body))
    sizes, rest = unpacker.unpack(), io.BytesIO(body[unpacker.tell() :])
    return [rest.read(size) for size in [*sizes, -1]]


def read_scene(version, found):
    names = "lines samples bands dtype interleave strip_lines segment_strips mode values model nodata"
    scene = named(names, msgpack.unpackb(found[0, 0, SCENE, 0]))
    scene.dtype, scene.values = np.dtype(scene.dtype), np.frombuffer(inflate(scene.values), "<f8")
    info = (np.finfo if scene.dtype.kind == "f" else np.iinfo)(scene.dtype)
    scene.version, scene.limits = version, (float(info.min), float(info.max))
    files = [found.get((0, 0, MODEL, 0), b""), *(path.read_bytes() for path in MODELS.glob("*.clm"))]
    scene.model = next(read_model(file) for file in files if hashlib.sha256(file).digest()[:8] == scene.model)
    return scene


def read_model(data):
    body, pattern = inflate(data[4:]), None
    if data[3] == 2:
        body, _, _, pattern, _ = msgpack.unpackb(body)
    stages, size, classes, *raw, _ = msgpack.unpackb(body)
    cells = (stages, 256 // size, size)
    shapes = cells, (*cells, size), cells, (256, 5), (256, 3), (classes, 256, 11), (-1, 32, 256)
    types = "u1", "<f4", "u1", "<u2", "u1", "<f4", "<u2"
    arrays = [np.frombuffer(*own[:2]).reshape(own[2]) for own in zip(raw, types, shapes, strict=True)]
    names = "sources turns targets own earlier weights tables pattern"
    return named(names, [*arrays[:6], arrays[6].astype(int), pattern])


def read_segment(found, number, most, scene):
    """Of its first `most` layers, or of as many as there are."""
    bodies = [found[key] for layer in range(most) if (key := (layer, number, BASIS, 0)) in found]
    if scene.version == 1:
        head, basis, later = from_version_1(bodies)
    else:
        (head, basis), later = map(msgpack.unpackb, parts(bodies[0])), bodies[1:]
    unused = dict.fromkeys(["figures", "scene_id", "previous_tag"])
    head = named("layers residual power errors", head, lines=0, **unused, pattern=None, pattern_layers=0)
    segment = read_basis(basis, later, scene)
    segment.lines, segment.layers = head.lines, len(bodies)
    segment.predictor = None
    if head.residual and len(bodies) == head.layers:
        segment.predictor = read_predictor(bodies[-1], segment.grid, scene)
    stages = [found[at, head.pattern, PATTERN, 0] for at in range(min(head.pattern_layers, len(bodies)))]
    segment.patterns = read_patterns(
        [scene.model.pattern] if head.pattern == -1 else stages, segment.grid, scene
    )
    return segment


def from_version_1(bodies):
    grid, fraction, first, shift, trellis, kept, rows = msgpack.unpackb(bodies[0][17:])
    count, *later = msgpack.unpackb(bodies[1]) if len(bodies) > 1 else [first]
    quantisers = [[first, 2**shift, 0], [count, 1, 0]][: 2 if shift else 1]
    return [bodies[0][0], bodies[0][0] == 3], [grid, fraction, quantisers, trellis, kept, rows], later


def read_rows(data, count, bands):
    numbers = integers(data, count * (1 + bands))
    rows = numbers[count:].reshape(count, bands)
    for row, order in zip(rows, numbers, strict=False):
        for _ in range(order):
            row[:] = row.cumsum()
    return rows


def orthonormal(rows):
    columns = [row / math.sqrt(max(int(row @ row), 1)) for row in rows]
    for at, column in enumerate(columns):
        square = (column * column).cumsum()[-1]
        column *= 1 / math.sqrt(square) if square > 2**-10 else 0
        for later in columns[at + 1 :]:
            later -= column * (column * later).cumsum()[-1]
    return np.reshape(columns, rows.shape).T


def read_basis(first, later, scene):
    bands, alone = scene.bands, scene.mode == 4
    basis = named("grid fraction quantisers trellis kept rows", first, scales=b"")
    basis.quantisers = [named("count ratio rounding", own) for own in basis.quantisers]
    counts = np.diff([own.count * (not alone) for own in basis.quantisers], prepend=-1)
    rows = np.vstack([read_rows(*own, bands) for own in zip([basis.rows, *later], counts, strict=False)])
    basis.mean = F(rows[0] / 2**basis.fraction)
    basis.vectors = F(np.eye(bands) if alone else orthonormal(rows[1:]))
    basis.scales = of_code(
        104 + (integers(basis.scales, bands).cumsum() if basis.scales else np.zeros(bands))
    )
    basis.grid = named("exponent offset low high fine precision", basis.grid or [0, 0, *scene.limits, 0, 0])
    return basis


def read_predictor(body, grid, scene):
    bands, predictor = scene.bands, named("order unit numbers", msgpack.unpackb(body), steps=b"")
    numbers = integers(predictor.numbers, (2 + predictor.order) * bands).reshape(-1, bands)
    spread, predictor.start = of_code(numbers[:2].cumsum(1))
    before, unit = np.append(np.ones(predictor.order, F), spread), F(predictor.unit / 256)
    predictor.weights = [F(row) * unit * spread / before[j : j + bands] for j, row in enumerate(numbers[2:])]
    if predictor.steps:
        predictor.steps = integers(predictor.steps, bands).cumsum() / 16
    else:
        errors = np.broadcast_to(scene.values if scene.mode == 3 else 0, bands) / 2.0**grid.exponent
        predictor.steps = np.maximum(2 * np.floor(np.minimum(errors, 2**23) - bool(grid.fine) / 2) + 1, 0)
    return predictor


def read_stage(body, scene):
    """Gives each element's change and offset as (sample, band), and each band's pivot."""
    (head, words), bands, samples = parts(body), scene.bands, scene.samples
    (unit, numbers), words, levels = msgpack.unpackb(head), Words(words), []
    by_band, columns = np.split(integers(numbers, 5 * bands + samples), [5 * bands])
    pivots, *codes = by_band.reshape(5, bands).cumsum(1)
    for context in context_of(of_code(np.append(*codes[2:]))):
        tables = [scene.model.tables[0, context - 4 * shift_of(context)]] * 16
        for at in range(0, samples, 16):
            active = np.arange(16) < samples - at
            levels.extend(signed(words.value(tables, shift_of(context), active))[active])
    words.close()
    changes, offsets = np.reshape(levels, (2, bands, samples)) * of_code(codes[:2])[..., None].astype(float)
    return changes.T / 2**16, (offsets + columns).T * unit, pivots * unit


def read_patterns(bodies, grid, scene):
    """After each stage: the gains and the offsets on the grid."""
    patterns, before = [], (0, 0, 0)
    for body in bodies:
        changes, offsets, pivots = read_stage(body, scene)
        changes, offsets = before[0] + changes, before[1] + before[0] * (pivots - before[2]) + offsets
        on_grid = (offsets - changes * pivots) / 2.0**grid.exponent + changes * grid.offset
        patterns.append(F(np.clip([changes + 1, on_grid], -(2**30), 2**30)))
        before = changes, offsets, pivots
    return patterns
