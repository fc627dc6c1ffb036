"""A file's parity and index, on real streams."""

import random

import numpy as np
import pytest

from cubelink.common import IncompleteError
from cubelink.common.container.packets import INDEX_KEY, PARITY_KEY, Kind, scan
from cubelink.common.container.parity import RUN_BYTES
from cubelink.common.container.trailer import file_bytes, file_parts, trailer_bound, trailer_size
from cubelink.common.cube.scene import Scene
from cubelink.common.fidelity import Fidelity
from cubelink.ground import Stream, decode
from cubelink.onboard import Settings, encode, encode_packets

NOISE = random.Random(0).randbytes(RUN_BYTES)


@pytest.fixture(scope="module", params=["few shared", "many shared", "margins", "copied"])
def data(request, pines):
    long = np.pad(pines[:, :, 20:24], ((0, 2300), (0, 0), (0, 0)), "symmetric")
    scene, fidelity = {
        "few shared": (Scene(long), {"rate": 0.3}),
        "many shared": (Scene(long, {"note": random.Random(1).randbytes(11000).hex()}), {"rate": 0.4}),
        "margins": (Scene(long[:300, :, :1] // 64, before=b"odd"), {}),
        "copied": (Scene(pines[:, :, :8].repeat(8, axis=0) + np.arange(1160, dtype="u2")[:, None, None]), {}),
    }[request.param]
    return file_bytes(encode_packets(scene, Settings(Fidelity.of(**fidelity))))


def damaged(data, start, fill):
    return data[:start] + fill[: len(data) - start] + data[start + len(fill) :]


def test_a_damaged_run_costs_only_the_strips_that_it_touches(data):
    packets, whole = list(scan(data)), Stream(data)
    edges = [edge for p in packets if p.key.kind != Kind.STRIP for edge in (p.start, p.end)]
    starts = {*range(0, len(data), len(data) // 40), *(at - back for at in edges for back in (1, 2000, 4095))}
    strips = list(whole.tiling.strips_of(range(whole.tiling.lines)))
    for start in sorted(at for at in starts if at >= 0):
        broken = damaged(data, start, [NOISE, bytes(RUN_BYTES), bytes([data[start] ^ 1])][start % 3])
        hit = {p.key for p in packets if broken[p.start : p.end] != data[p.start : p.end]}
        stream = Stream(broken)
        layers = [run.layers for run in stream.coverage() for _ in run.lines]
        for strip in strips:
            kept = range(whole.expected_layers(strip.segment))
            assert layers[strip.lines[0]] == next((n for n in kept if strip.key(n) in hit), len(kept)), start
        assert stream.header == whole.header and stream.margins() == whole.margins()


def test_a_mended_stream_decodes_to_the_same_cube(data):
    np.testing.assert_array_equal(decode(damaged(data, 2, b"\xff" * 60)), decode(data))


def test_a_reader_does_without_the_trailer(data):
    whole, parity = decode(data), next(p for p in scan(data) if p.key == PARITY_KEY)
    for broken in data[: parity.start], data[:-1], damaged(data, len(data) - 30, NOISE), data + b"\n":
        np.testing.assert_array_equal(decode(broken), whole)
    with pytest.raises(IncompleteError, match="header is cut short or damaged"):
        decode(damaged(data[: parity.start], 20, bytes([data[20] ^ 1])))


def test_packets_in_another_order_than_the_index_gives_are_found(data):
    *packets, parity, index = (data[p.start : p.end] for p in scan(data))
    np.testing.assert_array_equal(decode(b"".join([*packets[::-1], parity, index])), decode(data))


def test_the_same_packets_make_the_same_file_within_the_bound(data):
    packets = {p.key: data[p.start : p.end] for p in reversed(list(scan(data)))}
    assert b"".join(file_parts({key: len(own) for key, own in packets.items()}, packets.get)) == data
    size = len(packets.pop(PARITY_KEY)) + len(packets.pop(INDEX_KEY))
    sizes = {key: len(own) for key, own in packets.items()}
    assert size == trailer_size(sizes) < RUN_BYTES + 1500
    shared = sum(size for key, size in sizes.items() if key.kind != Kind.STRIP)
    assert Stream(data).header.has_margins or size <= trailer_bound(len(sizes), shared, len(data) - size)


def test_a_single_strip_has_no_trailer(cube):
    assert not {PARITY_KEY, INDEX_KEY} & {packet.key for packet in scan(encode(cube))}
