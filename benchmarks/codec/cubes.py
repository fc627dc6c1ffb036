"""The cubes that the codec is measured on, and what its scripts share."""

import argparse
import json
import math
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xxhash
from scipy.ndimage import gaussian_filter

from benchmarks.codec.pushbroom import Detector
from cubelink.common.files import open_scene
from cubelink.workflows.bench.peers import mean_squared_error


def parser(description, rows):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("scenes", type=Path, help="a folder with ENVI cubes of 16 bits in test/ and large/")
    options.add_argument("detectors", type=Path, help="a folder of .npz files, as pushbroom.py reads them")
    options.add_argument("--rows", nargs="+", choices=rows, default=rows)
    options.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' slow results")
    return options


def read_cube(path):
    cube = open_scene(path).cube
    return np.ascontiguousarray(cube, cube.dtype.newbyteorder("="))


def read_detectors(folder):
    return {path.stem: Detector.load(path) for path in sorted(folder.glob("*.npz"))}


def mirrored(tile, lines=512, samples=614):
    """By default an AVIRIS scene's size. It repeats itself, which flatters size and speed."""
    tile = np.asarray(tile[:lines, :samples], tile.dtype.newbyteorder("="))
    missing = (0, lines - tile.shape[0]), (0, samples - tile.shape[1]), (0, 0)
    return np.ascontiguousarray(np.pad(tile, missing, "symmetric"))


def water_into_cloud(tile, lines=1024, samples=340):
    """A synthetic flight line: the tile's darkest spectrum, the tile itself, and then cloud.

    Every sample has photon noise of its own, so the cloud is the noisiest part as well as the brightest.
    """
    random = np.random.default_rng(0)

    def texture(*scales):
        layers = (gaussian_filter(random.standard_normal((lines, samples)), scale) for scale in scales)
        return sum(layer / layer.std() for layer in layers).astype(np.float32)[..., None] / len(scales)

    pixels = tile.reshape(-1, tile.shape[2]).clip(0).astype(np.float32)
    by_brightness, few = pixels[np.argsort(pixels.sum(1))], len(pixels) // 50
    water, cloud = by_brightness[:few].mean(0), by_brightness[-few:].mean(0)
    cloud *= 14000 / cloud.max()
    along = np.linspace(0, 3, lines, dtype=np.float32)[:, None, None] + 0.1 * texture(8, 32)
    ashore, cover = (20 * (along - 1)).clip(0, 1), (3 * (along - 2)).clip(0, 1)
    light = water * (1 - ashore) * (1 + 0.05 * texture(1, 16)) + ashore * mirrored(tile, lines, samples)
    light = ((1 - cover) * light + cover * cloud * (1 + 0.15 * texture(2, 8, 32))).clip(0)
    light += np.sqrt(light / 30 + 4) * random.standard_normal(light.shape, np.float32)
    return np.rint(light).clip(0, 65535).astype(np.uint16)


def half_masked(cube):
    """Patches like clouds, some tens of pixels wide, over half of the pixels."""
    field = gaussian_filter(
        np.random.default_rng(0).standard_normal(cube.shape[:2]), min(cube.shape[:2]) / 12
    )
    return field > np.median(field)


def snr_of(cube, rebuilt):
    power = mean_squared_error(cube, np.broadcast_to(0, cube.shape))
    return 10 * math.log10(power / max(mean_squared_error(cube, rebuilt), 1e-9))


@contextmanager
def cached(path, peer, cube):
    """A dictionary of what a peer gave on this cube, which is kept in the file if one is named."""

    def read():
        return json.loads(path.read_text()) if path and path.exists() else {}

    key = f"{peer} {cube.shape} {xxhash.xxh3_64_hexdigest(cube)}"
    yield (results := read().get(key, {}))
    if path and results != (everything := read()).get(key):
        draft = path.with_name(f"{path.name}.{key[-16:]}")
        draft.write_text(json.dumps(everything | {key: results}))
        draft.replace(path)


def row(*cells, digits=3):
    texts = (f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")
