"""A decoder written from docs/format.md, for reading. It uses nothing of the package but its model files."""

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

from .reference_entropy import F, Words, context_of, fitted, fma, fold, integers, of_code, shift_of, signed

MODELS = Path(__file__).parents[2] / "common" / "data"
NEXT = np.array([[0, 5, 1, 6, 2, 4, 3, 7], [2, 7, 3, 4, 0, 6, 1, 5]])


def named(names, values):
    return SimpleNamespace(**dict(zip(names.split(), values, strict=True)))


def inflate(data):
    return zlib.decompress(data, -15)


def packets(data):
    found = {}
    while data:
        magic, size, body_size, checksum = struct.unpack_from("<4sBII", data)
        body = data[17 + size : 17 + size + body_size]
        assert magic == b"CLK\1" and checksum == xxhash.xxh3_64_intdigest(body) % 2**32
        found[tuple(msgpack.unpackb(data[13 : 13 + size])[:4])], data = body, data[17 + size + body_size :]
    return found


def parts(body):
    unpacker = msgpack.Unpacker(io.BytesIO(body))
    sizes, rest = unpacker.unpack(), io.BytesIO(body[unpacker.tell() :])
    return [rest.read(size) for size in [*sizes, -1]]


def read_model(data):
    stages, size, styles, *raw, _ = msgpack.unpackb(inflate(data[4:]))
    cells = (stages, 256 // size, size)
    shapes = cells, (*cells, size), cells, (256, 5), (256, 3), (styles, 256, 11), (-1, 32, 256)
    types = "u1", "<f4", "u1", "<u2", "u1", "<f4", "<u2"
    arrays = [np.frombuffer(*own[:2]).reshape(own[2]) for own in zip(raw, types, shapes, strict=True)]
    return named("sources turns targets own earlier weights tables", [*arrays[:6], arrays[6].astype(int)])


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


def read_basis(bodies, scene):
    bands, alone = scene.bands, scene.mode == 4
    basis = named("grid fraction first shift trellis kept rows", msgpack.unpackb(bodies[0][17:]))
    rows, basis.count = read_rows(basis.rows, 1 if alone else 1 + basis.first, bands), basis.first
    if len(bodies) > 1:
        basis.count, more = msgpack.unpackb(bodies[1])
        rows = np.vstack([rows, read_rows(more, 0 if alone else basis.count - basis.first, bands)])
    basis.mean = F(rows[0] / 2**basis.fraction)
    basis.vectors = F(np.eye(bands) if alone else orthonormal(rows[1:]))
    basis.grid = named("exponent offset low high fine precision", basis.grid or [0, 0, *scene.limits, 0, 0])
    if len(bodies) > 2:
        basis.order, unit, numbers = msgpack.unpackb(bodies[2])
        numbers = integers(numbers, (2 + basis.order) * bands).reshape(-1, bands)
        scale, basis.start = of_code(numbers[:2].cumsum(1))
        before = np.append(np.ones(basis.order, F), scale)
        basis.weights = [
            F(row) * F(unit / 256) * scale / before[j : j + bands] for j, row in enumerate(numbers[2:])
        ]
    return basis


def read_verbatim(data, shape, dtype):
    """Gives the mask, and the samples under it."""
    mask = np.zeros((shape[0] * shape[1], shape[2]), bool)
    if not data:
        return mask.reshape(shape), []
    spans, marks, runs, relative, numbers, values = msgpack.unpackb(data)
    lists = np.split(integers(numbers, 3 * spans + marks + runs), np.cumsum([spans, spans, spans, marks]))
    table = np.zeros((lists[2].sum(), shape[2]), bool)
    table.flat[(lists[3] + 1).cumsum() - 1] = True
    rows, end = iter(table.cumsum(0) % 2 if relative else table), 0
    for gap, length, some in zip(*lists[:3], strict=True):
        mask[end + gap : (end := end + gap + length + 1)] = next(rows) if some else True
    values = np.frombuffer(inflate(values), "u1").reshape(-1, runs).T.ravel().view(dtype.newbyteorder("<"))
    return mask.reshape(shape), values.repeat(lists[4] + 1)


def cut(pixels):
    pixels = np.pad(pixels, [(0, -size % 16) for size in pixels.shape], constant_values=-1)
    corners = [
        (line, sample) for line in range(0, len(pixels), 16) for sample in range(0, pixels.shape[1], 16)
    ]
    return [pixels[line : line + 16, sample : sample + 16].ravel() for line, sample in corners]


def groups(absent, folds):
    """Each is (pixel of the block, lane), and holds numbers of the strip's pixels or -1."""
    pixels = np.where(absent, -1, np.arange(absent.size).reshape(absent.shape))
    blocks = cut(pixels)
    if folds:
        lines, samples = (size // 16 * 16 for size in absent.shape)
        pieces = []
        for edge in pixels[:lines, samples:], pixels[lines:].T:
            edge = np.pad(edge, [(0, -len(edge) % 16), (0, 0)], constant_values=-1)
            pieces += [np.rot90(edge[at : at + 16], at // 8) for at in range(0, len(edge), 16)]
        blocks = cut(pixels[:lines, :samples]) + cut(np.hstack(pieces))
    blocks = [block for block in blocks if block.max() >= 0]
    blocks += [np.full(256, -1)] * (-len(blocks) % 16)
    return [np.array(blocks[at : at + 16]).T for at in range(0, len(blocks), 16)]


def refining_table(family, context, coarse, shift):
    """Gives a lane's table and its shift."""
    if coarse:
        count = 2 ** min(shift, 6)
        return fitted(3 * count - np.arange(count)), max(shift - 6, 0)
    own = shift_of(context := min(context, 4 * shift + 20))
    table, count = family[context - 4 * own], ((2 ** (shift + 1) - 2) >> own) + 1
    return (fitted(table[:count]) if count < np.count_nonzero(table) else table), own


def read_levels(words, sides, model, basis, active, preview):
    """Gives a group's levels, and its observations in steps."""
    trellis = basis.trellis and (preview is not None or not basis.shift)
    levels, values = np.zeros((len(sides), 256, 16), np.int64), np.zeros((len(sides), 256, 16), F)
    activity, overall, norm = np.zeros((256, 16), F), np.zeros(16, F), F(2**-30)
    for k, (code, side) in enumerate(sides):
        mean, style, bias = of_code(code), side % 8, F((side // 8 - 16) / 32)
        size, run, state = np.zeros((257, 16), F), np.zeros(16, F), np.zeros(16, int)
        for row, w in enumerate(model.weights[style, : basis.kept] if code else []):
            earlier = overall * w[8]
            for j in range(3):
                earlier = fma(activity[model.earlier[row, j]], w[5 + j], earlier)
            expected = fma(earlier, mean / norm, mean * w[10])
            for j in range(5):
                expected = fma(size[model.own[row, j]], w[j], expected)
            run = fma(size[row - 3] - run, 1 / min(row - 3, 16) if row > 3 else 0, run + F(2**-20))
            context = context_of(fma(run, w[9], expected))
            family, shift = 1 + 3 * style + trellis + state % 2, shift_of(context)
            if preview is not None and k < basis.first:
                lanes = zip(family, context, coarse := preview[k, row], strict=True)
                tables, shift = zip(
                    *(refining_table(model.tables[f], *own, basis.shift) for f, *own in lanes), strict=True
                )
                value = words.value(tables, np.array(shift), active)
                level = np.where(coarse, coarse * 2**basis.shift + np.sign(coarse) * value, signed(value))
            else:
                level = signed(words.value(model.tables[family, context - 4 * shift], shift, active))
            levels[k, row], size[row] = level, abs(level)
            values[k, row] = (size[row] - F(state % 2 / 2) + bias) * F(np.sign(level))
            state = NEXT[level % 2, state] * trellis
        if code:
            gain, kept = F(1) / (mean + F(0.5)), basis.kept
            activity[:kept] = fma(size[:kept], gain, fma(activity[:kept], 0.75, 2**-60))
            overall = sum(activity[1:kept], np.zeros(16, F)) / F(max(kept - 1, 1))
            norm = norm * F(0.75) + mean * gain
    return levels, values


def rebuild(observations, step, model, basis):
    """(pixel, lane, band)"""
    x = observations * step
    for sources, turns, targets in list(zip(model.sources, model.turns, model.targets, strict=True))[::-1]:
        sums = np.zeros((len(x), *sources.shape, 16), F)
        for j in range(sources.shape[1]):
            sums = fma(x[:, targets[:, j], None], turns[..., j, None], sums)
        x[:, sources] = sums
    whole, limit = np.rint(x * F(32 / float(step))), 2**13 if len(x) <= 240 else 2**10
    strong = max((k // 2 * 2 + 2 for k in range(len(x)) if abs(whole[k]).max() > limit), default=0)
    weights = np.rint(basis.vectors[:, strong : len(x)] * 2**14).astype(int)
    weak = np.einsum("kpl,bk->plb", whole[strong:].astype(int), weights).astype(np.int32)
    base = fma(weak, step * F(2**-19), basis.mean)
    for own, vector in zip(x[:strong], basis.vectors.T, strict=False):
        base = fma(own[..., None], vector, base)
    return base


def add_residual(words, base, active, bounds, model, basis):
    bands, low, high = base.shape[2], F(basis.grid.low), F(basis.grid.high)
    sums, count = np.zeros((bands, 16), F), np.zeros(16, F)
    above, moments, values = np.zeros((bands, 16, 16), F), np.zeros((bands, 4), F), np.zeros_like(base)
    for line in range(0, 256, 16):
        busy, norm, misses = (
            np.zeros((16, 16), F),
            np.zeros(16, F),
            np.zeros((basis.order + bands, 16, 16), F),
        )
        for b, d in enumerate(F(2 * np.maximum(bounds, 0) + 1)):
            pooled = (fold(sums[b]) + 64 * basis.start[b]) / (fold(count) + 64)
            trust = 16 * (pooled + F(0.25))
            mean = (sums[b] + trust) / (count + trust / pooled)
            contexts, gain = context_of((busy + 6) * (mean / (norm + 6))), 1 / (mean + 2)
            sums[b], norm = sums[b] * F(0.875), fma(norm, 63 / 64, mean * gain)
            sideways, upwards = (moments[b, ::2] / (moments[b, 1::2] + 4 * d * d)).clip(-0.75, 0.75)
            shrink, left, more = 1 - max(sideways * upwards, F(0)), np.zeros(16, F), np.zeros((4, 16), F)
            for column, context in enumerate(contexts):
                on, own, up = active[line + column], base[line + column, :, b], above[b, column].copy()
                level = signed(
                    words.value(model.tables[0, context - 4 * shift_of(context)], shift_of(context), on)
                )
                sums[b] += F(abs(level) % 2**24)
                busy[column] = fma(abs(level) % 2**24, gain, fma(busy[column], 63 / 64, 2**-40))
                spectral = own
                for j, weights in enumerate(basis.weights):
                    spectral = fma(misses[b + j, column], weights[b], spectral)
                centre = np.rint(
                    fma(left, sideways * shrink, fma(up, upwards * shrink, spectral)).clip(low, high)
                )
                value = values[line + column, :, b] = fma(level, d, centre).clip(low, high)
                misses[basis.order + b, column], failure = (value - own) * on, (value - spectral) * on
                more = fma(np.array([failure, left, failure, up]) * on, np.array([left, left, up, up]), more)
                above[b, column], left = np.where(on, fma(failure - up, 0.5, up), up), failure
            moments[b] += fold(more.T)
        count = sum(F(active[line : line + 16]), count * F(0.875))
    return values


def add_fine_bits(strip, wanted, data, grid, scene):
    bits, axes = int.from_bytes(data, "little"), [(2, 0, 1), (0, 2, 1), (0, 1, 2)][scene.interleave]
    strip, step = strip.transpose(axes), 2.0**grid.exponent
    for at in map(tuple, np.argwhere(wanted.transpose(axes))):
        cell = math.floor(float(strip[at]) / step + 0.5)
        count = grid.fine * (grid.fine <= 16)
        if cell:
            count = min(grid.fine, grid.precision - math.floor(math.log2(abs(cell) - 0.5)), 53)
        if count > 0:
            bits, place = divmod(bits, 2**count)
            strip[at] = np.clip((cell + (place / 2**count - 0.5)) * step, *scene.limits)


def checksum(strip):
    total = np.ascontiguousarray(strip).view(f"<u{strip.itemsize}").astype(object)
    total += (total >> 32) * 0x9E3779B1
    for axis, index in enumerate(np.indices(strip.shape).astype(object)):
        mixed = (3 * index + axis + 1) * 0x9E3779B1 % 2**32
        total *= (mixed ^ mixed >> 15) * 0x85EBCA6B | 1
    return struct.pack("<I", total.sum() % 2**32)


def read_strip(bodies, shape, scene, model, basis):
    step, verbatim, *preview = parts(bodies[0])
    mask, verbatim = read_verbatim(verbatim, shape, scene.dtype)
    layers = [preview, parts(bodies[1])] if len(bodies) > 1 and basis.shift else [preview]
    step = np.frombuffer(step, "<f4")[0] * F(2**basis.shift if len(layers) == 1 else 1)
    layers = [(io.BytesIO(sides), Words(words)) for sides, words in layers]
    grid, values = basis.grid, np.zeros((shape[0] * shape[1] + 1, shape[2]))  # -1 is the spare pixel
    if len(bodies) > 2:
        check, repeats, patches, fine, residual = parts(bodies[2])
        repeats = integers(repeats, len(values) - 1) if repeats else np.zeros(len(values) - 1, int)
        errors = np.broadcast_to(scene.values if scene.mode == 3 else 0, shape[2]) / 2.0**grid.exponent
        bounds, residual = np.floor(np.minimum(errors, 2**23) - bool(grid.fine) / 2), Words(residual)
    for pixels in groups(mask.all(2), scene.mode != 4):
        levels = None
        for (sides, words), count in zip(layers, (basis.first, basis.count), strict=False):
            own = np.frombuffer(sides.read(2 * count), "u1").reshape(count, 2).tolist()
            levels, observations = read_levels(words, own, model, basis, pixels.max(0) >= 0, levels)
        values[pixels] = np.rint(base := rebuild(observations, step, model, basis)).clip(grid.low, grid.high)
        if len(bodies) > 2:
            values[pixels] = add_residual(
                residual, base, (pixels >= 0) & (repeats[pixels] == 0), bounds, model, basis
            )
    for _, words in layers:
        words.close()
    if len(bodies) > 2:
        residual.close()
        for pixel in np.flatnonzero(repeats):
            values[pixel] = values[pixel - (1 if repeats[pixel] == 1 else shape[1])]
    strip = (
        ((values[:-1] + grid.offset) * 2.0**grid.exponent)
        .clip(*scene.limits)
        .astype(scene.dtype)
        .reshape(shape)
    )
    if len(bodies) > 2:
        add_fine_bits(strip, (bounds < 0) & ~mask, fine, grid, scene)
    if scene.nodata is not None and (hits := strip == scene.nodata).any():
        beside = scene.nodata + (-1 if scene.nodata == scene.limits[1] else 1)
        strip[hits] = np.nextafter(strip[hits], np.inf) if scene.dtype.kind == "f" else beside
    strip[mask] = verbatim
    if len(bodies) > 2:
        mask, patches = read_verbatim(patches, shape, scene.dtype)
        strip[mask] = patches
        assert scene.mode == 3 or check == checksum(strip)
    return strip


def decode(data, layers=3):
    found = packets(data)
    names = "lines samples bands dtype interleave strip_lines segment_strips"
    names += " mode values model nodata margins fields"
    scene = named(names, msgpack.unpackb(found[0, 0, 0, 0]))
    scene.dtype, scene.values = np.dtype(scene.dtype), np.frombuffer(inflate(scene.values), "<f8")
    info = (np.finfo if scene.dtype.kind == "f" else np.iinfo)(scene.dtype)
    scene.limits = float(info.min), float(info.max)
    files = [found.get((0, 0, 1, 0), b""), *(path.read_bytes() for path in MODELS.glob("*.clm"))]
    model = next(read_model(file) for file in files if hashlib.sha256(file).digest()[:8] == scene.model)
    strips = []
    for number, line in enumerate(range(0, scene.lines, scene.strip_lines)):
        segment, strip = divmod(number, scene.segment_strips)
        own = range(min(layers, found[0, segment, 2, 0][0]))
        basis = read_basis([found[layer, segment, 2, 0] for layer in own], scene)
        shape = min(scene.strip_lines, scene.lines - line), scene.samples, scene.bands
        strips.append(
            read_strip([found[layer, segment, 3, strip] for layer in own], shape, scene, model, basis)
        )
    return np.concatenate(strips, dtype=scene.dtype)
