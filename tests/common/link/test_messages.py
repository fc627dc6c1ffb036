import random

import pytest
import xxhash

from cubelink.common.base.units import parse_rate, parse_size, with_prefix
from cubelink.common.errors import LinkError, OptionError
from cubelink.common.link import messages
from cubelink.common.link.messages import (
    Answer,
    Backlog,
    Fragment,
    Label,
    ModelPlace,
    Poll,
    Question,
    Report,
    Status,
)
from cubelink.common.link.ranges import Ranges, from_steps, to_steps

ID = bytes(range(12))
LABEL = Label("pines", True, ModelPlace(ID, 40, 300))
GOLDEN = [
    (Fragment(ID, 258, b"data"), "10000102030405060708090a0b02010000000064617461663d0d858cb1c8d4"),
    (
        Poll(
            7,
            1,
            False,
            Backlog(1, 2, 3),
            [Question(0, ID, [0, 2**43], 500, LABEL), Question(1, ID, [], closed=True)],
        ),
        "11950701c293010203929600c40c000102030405060708090a0b9200cf0000080000000000cd01f493a570696e6573c3"
        "93c40c000102030405060708090a0b28cd012cc29601c40c000102030405060708090a0b90c0c0c34413a9082cece72c",
    ),
    (
        Report(ID, 7, 1, 900, 2, [Answer(0, [300, 200]), Answer(1, [], Status.UNKNOWN)], "full"),
        "1297c40c000102030405060708090a0b0701cd03840292930092cd012cccc80093019002a466756c6c590f51c4808ed16d",
    ),
]


def sealed(body):
    return body + xxhash.xxh3_64_digest(body)


@pytest.mark.parametrize(("message", "text"), GOLDEN, ids=["fragment", "poll", "report"])
def test_the_messages_of_the_first_release_are_understood(message, text):
    assert messages.unpack(messages.pack(message)) == message
    assert messages.unpack(bytes.fromhex(text)) == message


def test_every_flipped_bit_and_every_cut_is_seen_as_damage():
    data = messages.pack(GOLDEN[1][0])
    flipped = [(int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)) for bit in range(8 * len(data))]
    for damaged in flipped + [data[:size] for size in range(len(data))]:
        with pytest.raises(messages.DamagedError):
            messages.unpack(damaged)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"\x21\x90", "version 2"),
        (b"\x17", "unknown type"),
        (b"\x10" + ID + bytes(6), "empty"),
        (b"\x10" + ID + b"\xff" * 6 + b"x", "beyond"),
        (b"\x11\x93\x01\x02\x03", "malformed"),
        (b"\x12" + b"\x91" * 5000, "malformed"),
    ],
)
def test_a_malformed_message_is_refused_with_its_cause(body, cause):
    with pytest.raises(LinkError, match=cause):
        messages.unpack(sealed(body))


def test_fields_that_a_later_release_appends_are_ignored():
    assert messages.unpack(sealed(b"\x11\x97\x07\x01\xc3\x90\x90\x00\xa3new")) == Poll(
        7, 1, True, Backlog(), []
    )


def test_ranges_behave_as_a_set():
    draw, ranges, expected = random.Random(1), Ranges(), set()
    for _ in range(2000):
        span = sorted(draw.choices(range(60), k=2))
        if draw.random() < 0.5:
            ranges.add(*span)
            expected |= set(range(*span))
        else:
            ranges.remove(*span)
            expected -= set(range(*span))
        assert [at for run in ranges for at in range(*run)] == sorted(expected)
        assert (ranges.size, len(ranges)) == (len(expected), sum(at - 1 not in expected for at in expected))
        assert from_steps(to_steps(ranges)) == list(ranges)
        asked = range(*sorted(draw.choices(range(60), k=2)))
        gaps = ranges.gaps(asked.start, asked.stop)
        assert {at for gap in gaps for at in range(*gap)} == set(asked) - expected
        assert gaps == [
            (low, high) for low, high, inside in ranges.runs(asked.start, asked.stop) if not inside
        ]
        assert ranges.covers(asked.start, asked.stop) == expected.issuperset(asked)


def test_rates_and_sizes_are_read_as_people_write_them():
    rates = {
        "9600": 9600,
        "256k": 256e3,
        "10M": 1e7,
        "10m": 1e7,
        "1.5 Gbit/s": 1.5e9,
        "2Mbps": 2e6,
        "1e6": 1e6,
    }
    assert {text: parse_rate(text, "rate") for text in rates} == rates
    sizes = {"16000": 16000, "64KiB": 65536, "2GB": 2 * 10**9, "0.5M": 500_000}
    assert {text: parse_size(text, "size") for text in sizes} == sizes
    assert [with_prefix(value, "B") for value in (0, 999, 999_999, 3.21e6)] == [
        "0 B",
        "999 B",
        "1 MB",
        "3.21 MB",
    ]


@pytest.mark.parametrize("text", ["", "fast", "0", "-1M", "10MB/s", "1,000", "1e999", "nan"])
def test_an_unclear_rate_is_refused(text):
    with pytest.raises(OptionError, match="bits a second"):
        parse_rate(text, "--link-rate")
