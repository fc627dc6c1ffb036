"""A decoder written from docs/format.md, for reading. It uses nothing of the package but its model files."""

import io
import math
import struct

import msgpack
import numpy as np

from .reference_bodies import BASIS, STRIP, inflate, named, packets, parts, read_scene, read_segment
from .reference_entropy import F, Words, fma, integers
from .reference_groups import add_residual, coarseness, read_levels, rebuild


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


def read_mask(data, shape):
    changes = np.zeros(shape[:2], int)
    changes.flat[(integers(data[4:], int.from_bytes(data[:4], "little")) + 1).cumsum() - 1] = 1
    return changes.cumsum().reshape(shape[:2]) % 2 == 1


def read_preview(body, shape, scene):
    own = parts(body)
    if scene.version == 1:
        own[2:2] = [b""] * 3
    preview = named("step nodata range exact mask sides words", own)
    preview.step, preview.mask = struct.unpack("<f", preview.step)[0], read_mask(preview.mask, shape)
    preview.range = np.frombuffer(preview.range, scene.dtype.newbyteorder("<")).tolist() or scene.limits
    preview.lists = [read_verbatim(own, shape, scene.dtype) for own in (preview.nodata, preview.exact)]
    return preview


def cut(pixels):
    pixels = np.pad(pixels, [(0, -size % 16) for size in pixels.shape], constant_values=-1)
    corners = [
        (line, sample) for line in range(0, len(pixels), 16) for sample in range(0, pixels.shape[1], 16)
    ]
    return [pixels[line : line + 16, sample : sample + 16].ravel() for line, sample in corners]


def groups(present, scene, segment):
    """Each is (pixel of the block, lane), and holds numbers of the strip's pixels or -1."""
    pixels = np.where(present, np.arange(present.size).reshape(present.shape), -1)
    blocks = cut(pixels)
    if scene.mode != 4:
        if segment.patterns:
            pixels = np.pad(pixels, [(0, -len(pixels) % 16), (0, 0)], constant_values=-1)
        lines, samples = (size // 16 * 16 for size in pixels.shape)
        pieces = []
        for edge in pixels[:lines, samples:], pixels[lines:].T:
            edge = np.pad(edge, [(0, -len(edge) % 16), (0, 0)], constant_values=-1)
            pieces += [np.rot90(edge[at : at + 16], at // 8) for at in range(0, len(edge), 16)]
        blocks = cut(pixels[:lines, :samples]) + cut(np.hstack(pieces))
    blocks = [block for block in blocks if block.max() >= 0]
    blocks += [np.full(256, -1)] * (-len(blocks) % 16)
    return [np.array(blocks[at : at + 16]).T for at in range(0, len(blocks), 16)]


def add_fine_bits(strip, wanted, data, grid, limits, scene):
    bits, axes = int.from_bytes(data, "little"), [(2, 0, 1), (0, 2, 1), (0, 1, 2)][scene.interleave]
    strip, step = strip.transpose(axes), 2.0**grid.exponent
    for at in map(tuple, np.argwhere(wanted.transpose(axes))):
        cell = math.floor(float(strip[at]) / step + 0.5)
        count = grid.fine * (grid.fine <= 16)
        if cell:
            count = min(grid.fine, grid.precision - math.floor(math.log2(abs(cell) - 0.5)), 53)
        if count > 0:
            bits, place = divmod(bits, 2**count)
            strip[at] = np.clip((cell + (place / 2**count - 0.5)) * step, *limits)


def checksum(strip):
    total = np.ascontiguousarray(strip).view(f"<u{strip.itemsize}").astype(object)
    total += (total >> 32) * 0x9E3779B1
    for axis, index in enumerate(np.indices(strip.shape).astype(object)):
        mixed = (3 * index + axis + 1) * 0x9E3779B1 % 2**32
        total *= (mixed ^ mixed >> 15) * 0x85EBCA6B | 1
    return struct.pack("<I", total.sum() % 2**32)


def read_base(readers, pixels, step, layers, scene, segment):
    """The next group of the readers, as so many layers have it."""
    levels = None
    for layer, (sides, words) in enumerate(readers[:layers]):
        own = np.frombuffer(sides.read(2 * segment.quantisers[layer].count), "u1").reshape(-1, 2).tolist()
        levels, observations = read_levels(
            words, own, scene.model, segment, layer, pixels.max(0) >= 0, levels
        )
    base = rebuild(observations, F(step * coarseness(segment, layer)), scene.model, segment)
    if segment.patterns:
        base = fma(base, *segment.patterns[:layers][-1][:, pixels % scene.samples])
    return base


def read_strip(bodies, shape, scene, segment):
    preview, grid, predictor = read_preview(bodies[0], shape, scene), segment.grid, segment.predictor
    layers = [(preview.sides, preview.words), *map(parts, bodies[1 : len(segment.quantisers)])]
    readers = [(io.BytesIO(sides), Words(words)) for sides, words in layers]
    ends = np.floor([end / 2.0**grid.exponent + 0.5 for end in preview.range])
    limits = (ends - grid.offset).clip(grid.low, grid.high)
    present, values = (
        ~preview.lists[0][0].all(2),
        np.zeros((shape[0] * shape[1] + 1, shape[2])),
    )  # -1 is spare
    if predictor:
        last = named("checksum repeats patches fine words", parts(bodies[-1]))
        repeats = integers(last.repeats, present.size) if last.repeats else np.zeros(present.size, int)
        residual = Words(last.words)
    for pixels in groups(present & preview.mask, scene, segment):
        values[pixels] = np.rint(read_base(readers, pixels, preview.step, 1, scene, segment)).clip(*limits)
    for pixels in groups(present & ~preview.mask, scene, segment):
        base = read_base(readers, pixels, preview.step, len(bodies), scene, segment)
        values[pixels] = np.rint(base).clip(*limits)
        if predictor:
            active = (pixels >= 0) & (repeats[pixels] == 0)
            values[pixels] = add_residual(residual, base, active, limits, scene.model, predictor)
    for _, words in readers:
        words.close()
    if predictor:
        residual.close()
        for pixel in np.flatnonzero(repeats):
            values[pixel] = values[pixel - (1 if repeats[pixel] == 1 else shape[1])]
    strip = ((values[:-1] + grid.offset) * 2.0**grid.exponent).clip(*preview.range)
    strip = strip.astype(scene.dtype).reshape(shape)
    if predictor:
        skipped = preview.lists[0][0] | preview.lists[1][0] | preview.mask[..., None]
        add_fine_bits(strip, (predictor.steps == 0) & ~skipped, last.fine, grid, preview.range, scene)
    if scene.nodata is not None and (hits := strip == scene.nodata).any():
        beside = scene.nodata + (-1 if scene.nodata == scene.limits[1] else 1)
        strip[hits] = np.nextafter(strip[hits], np.inf) if scene.dtype.kind == "f" else beside
    for marked, samples in [
        *preview.lists,
        read_verbatim(last.patches if predictor else b"", shape, scene.dtype),
    ]:
        strip[marked] = samples
    if predictor and scene.mode not in (3, 5):
        assert last.checksum == checksum(np.where(preview.mask[..., None], 0, strip).astype(scene.dtype))
    return strip


def decode(data, layers=8):
    """The first layers of a stream that lacks none of them, or that was cut."""
    version, found = packets(data)
    scene, strips = read_scene(version, found), []
    height = scene.strip_lines * scene.segment_strips
    for number in sorted(key[1] for key in found if key[::2] == (0, BASIS)):
        segment = read_segment(found, number, layers, scene)
        lines = segment.lines or min(height, scene.lines - number * height)
        for strip, line in enumerate(range(0, lines, scene.strip_lines)):
            bodies = [found[layer, number, STRIP, strip] for layer in range(segment.layers)]
            shape = min(scene.strip_lines, lines - line), scene.samples, scene.bands
            strips.append(read_strip(bodies, shape, scene, segment))
    return np.concatenate(strips, dtype=scene.dtype)
