"""Parts of streams, damaged streams and shares."""

import io
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cubelink.common import IncompleteError, InputError, ModelError, OptionError, OutputError, StreamError
from cubelink.common.container.header import Header
from cubelink.common.container.packets import MODEL_KEY, SCENE_KEY, Key, Kind, Packet, scan
from cubelink.common.cube.scene import Scene
from cubelink.ground import Stream, decode
from cubelink.onboard import Settings, encode
from cubelink.onboard.encoder.scene import SceneEncoder

FOLDER = Path(__file__).parent / "golden/version-1"
DATA = (FOLDER / "segments-and-margins.clk").read_bytes()  # 111 lines, in strips of 16


def pieces(data):
    return {packet.key: data[packet.start : packet.end] for packet in scan(data)}


def with_header(data, **changes):
    header = replace(Stream(data).header, **changes)
    return b"".join((pieces(data) | {SCENE_KEY: bytes(Packet(SCENE_KEY, header.pack(), version=1))}).values())


@pytest.fixture(scope="module")
def whole():
    return decode(DATA)


@pytest.mark.parametrize("lines", [(0, 1), (15, 17), (32, 64), (100, 111)])
def test_lines_and_bands_are_a_slice_of_the_whole(whole, lines):
    expected = whole[slice(*lines)]
    np.testing.assert_array_equal(decode(DATA, lines=lines), expected)
    np.testing.assert_array_equal(decode(DATA, lines=lines, bands=[3, 0]), expected[..., [3, 0]])
    strips = list(Stream(DATA).strips(lines=lines, bands=[1, 2], interleave="bsq"))
    np.testing.assert_array_equal(np.concatenate(strips), expected[..., 1:3])
    assert all(strip.transpose(2, 0, 1).flags.c_contiguous for strip in strips)


def test_lines_need_only_their_own_packets(whole):
    own = b"".join(data for key, data in pieces(DATA).items() if key == SCENE_KEY or key.segment == 2)
    np.testing.assert_array_equal(decode(own, lines=(64, 96)), whole[64:96])


def test_order_duplicates_and_shares_do_not_matter(whole):
    packets = list(pieces(DATA).values()) * 2
    random.Random(1).shuffle(packets)
    np.testing.assert_array_equal(
        Stream(b"".join(packets[:20]), b"junk" + b"".join(packets[20:])).read(), whole
    )


def test_a_stream_cut_anywhere_is_incomplete():
    for end in {*range(1, len(DATA), 97), *(packet.start for packet in scan(DATA))} - {0}:
        with pytest.raises(IncompleteError):
            decode(DATA[:end])


def test_any_damaged_byte_is_seen():
    for at in range(4, len(DATA), 41):
        with pytest.raises(IncompleteError):
            decode(DATA[:at] + bytes([DATA[at] ^ 16]) + DATA[at + 1 :])


def test_a_lost_packet_costs_only_its_strip(whole):
    packets = pieces(DATA)
    del packets[Key(2, 1, Kind.STRIP, 0)], packets[Key(0, 2, Kind.STRIP, 1)]
    stream = Stream(b"".join(packets.values()))
    assert [run.layers for run in stream.coverage()] == [3, 3, 2, 3, 3, 0, 3]
    cube = stream.read(partial=True)
    assert list(np.flatnonzero((cube != whole).any((1, 2)))) == [*range(32, 48), *range(80, 96)]
    assert not cube[80:96].any() and not stream.summary().complete


def test_lines_that_never_came_are_no_data(cube):
    for nodata, dtype, fill in (-9999, "i2", -9999), (None, "f4", np.nan):
        header = pieces(encode(cube.astype(dtype), nodata=nodata))[SCENE_KEY]
        np.testing.assert_array_equal(decode(header, partial=True), np.full(cube.shape, fill))


def test_two_scenes_are_never_mixed(cube):
    for other in encode(cube[::-1]), encode(cube, max_error=2):
        with pytest.raises(StreamError, match="different scenes"):
            Stream(encode(cube), other)


def test_two_scenes_that_share_no_segment_are_never_mixed(pines):
    scene = Scene(np.pad(pines[:, :20, 20:24], ((0, 47), (0, 0), (0, 0)), "symmetric"))
    first, second = [], []
    for packets, middle in (first, 0), (second, 1):
        encoder = SceneEncoder(scene, Settings(), most_lines=64)
        for segment in range(3):
            lines = scene.cube[64 * segment : 64 * (segment + 1)] + (middle if segment == 1 else 0)
            packets.append(b"".join(map(bytes, encoder.code(lines))))
    other = [
        bytes(packet) for packet in SceneEncoder(scene, Settings(), most_lines=64).code(scene.cube[:64] + 1)
    ]
    np.testing.assert_array_equal(Stream(*first).read(), scene.cube)
    # Scenes that differ from the start, and scenes that differ only in the middle.
    for shares in [b"".join(other), first[2]], [first[0], first[1], second[2]]:
        with pytest.raises(StreamError, match="different scenes"):
            Stream(*shares)
        with pytest.raises(StreamError, match="different scenes"):
            decode(b"".join(shares), partial=True)


@pytest.mark.parametrize("lines", [128, 100])
def test_a_live_scene_is_complete_only_once_its_length_is_known(pines, lines):
    cube = pines[:lines, :20, 20:24]
    promised = Scene(np.broadcast_to(cube[:1], (10**6, 20, 4)))
    encoder = SceneEncoder(promised, Settings(), most_lines=64)
    data = b"".join(bytes(packet) for top in (0, 64) for packet in encoder.code(cube[top : top + 64]))
    assert Stream(data).summary().complete == (lines == 100) and Stream(data).header.shape[0] <= 192
    np.testing.assert_array_equal(Stream(data).read(lines=(0, lines)), cube)
    stream = Stream(data, *map(bytes, encoder.end()))
    np.testing.assert_array_equal(stream.read(), cube)
    assert stream.header.fields["cubelink cut"] == f"lines 0:{lines} of 1000000"


@pytest.mark.parametrize(
    ("data", "error", "text"),
    [
        (b"", StreamError, "empty"),
        (b"ENVI\nlines = 3", StreamError, "not a cubelink stream"),
        (b"CLK\x09" + DATA[4:60], StreamError, "format version 9"),
        (with_header(DATA, model=b"12345678"), ModelError, "needs model 3132333435363738"),
        (with_header(DATA, shape=(111, 20, 10**9)), StreamError, "4,096 bands"),
        (with_header(DATA, strip_lines=10**9), StreamError, "strip is empty or too large"),
        (with_header(DATA, shape=(2**40, 20, 4)), IncompleteError, "0 of their 3 layers"),
    ],
    ids=range(7),
)
def test_a_stream_that_cannot_be_read_is_named(data, error, text):
    with pytest.raises(error, match=text):
        decode(data)


def test_a_huge_header_costs_nothing_to_look_at():
    stream = Stream(with_header(DATA, shape=(2**40, 20, 4)))
    assert stream.coverage()[-1].lines.stop == 2**40 and not stream.summary().complete
    with pytest.raises(OutputError, match="Decode only lines 0:16"):
        stream.read(partial=True)


def test_a_stream_without_its_model_is_incomplete_and_takes_no_other():
    packets = pieces((FOLDER / "own-model.clk").read_bytes())
    model = packets.pop(MODEL_KEY)
    assert Stream(*packets.values(), model).summary().model_bytes == len(model)
    assert not Stream(*packets.values()).summary().complete
    with pytest.raises(ModelError, match="needs model"):
        Stream(*packets.values(), bytes(Packet(MODEL_KEY, b"CLM\1"))).read()


def test_a_header_survives_text_that_is_not_utf8():
    header = replace(Stream(DATA).header, fields={"caf\udce9": "µm\n}"})
    assert Header.unpack(header.pack()) == header


def test_an_unknown_kind_is_passed_over_unless_it_is_needed(whole):
    later = Packet(Key(7, 0, 99), b"of a later release", version=2)
    np.testing.assert_array_equal(decode(bytes(later) + DATA), whole)
    with pytest.raises(StreamError, match=r"kind 99.*upgrade"):
        Stream(DATA, bytes(replace(later, needed=True)))


@pytest.mark.parametrize(
    ("given", "part"),
    [
        ({"lines": [0, 16]}, np.s_[:16]),
        ({"lines": np.array([3, 40]), "samples": (4, 9)}, np.s_[3:40, 4:9]),
        ({"lines": (None, 5), "samples": slice(-2, None)}, np.s_[:5, -2:]),
        ({"lines": 7, "bands": 3}, np.s_[7:8, :, 3:]),
        ({"bands": np.int64(0)}, np.s_[:, :, :1]),
    ],
)
def test_a_part_may_be_named_as_users_would(whole, given, part):
    np.testing.assert_array_equal(decode(DATA, **given), whole[part], strict=True)


@pytest.mark.parametrize(
    "given",
    [
        {"lines": "0:16"},
        {"lines": [0, 1, 2]},
        {"lines": (0.5, 3)},
        {"samples": (5, 21)},
        {"bands": "3"},
        {"bands": 1.5},
        {"bands": [True, False, False, True]},
    ],
    ids=str,
)
def test_a_part_that_makes_no_sense_is_named(given):
    with pytest.raises(OptionError, match=next(iter(given))):
        decode(DATA, **given)


def test_file_objects(whole, tmp_path):
    class Trickle(io.BytesIO):
        def read(self, size=-1):
            return super().read(min(size, 100))

    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    for file in io.BytesIO(DATA), Trickle(DATA), Pipe(DATA):
        np.testing.assert_array_equal(decode(file), whole)
        assert not file.closed
    with pytest.raises(InputError, match="opened with 'rb'"):
        decode(io.StringIO("CLK"))


def test_a_few_bytes_never_make_a_huge_cube():
    header = pieces(with_header(DATA, shape=(10**6, 1, 1), strip_lines=1, segment_strips=1))[SCENE_KEY]
    assert len(list(Stream(header).strips(partial=True))) == 1
    with pytest.raises(OutputError, match="400,000,000 bytes of no-data"):
        decode(pieces(with_header(DATA, shape=(1000, 1000, 200)))[SCENE_KEY], partial=True)
