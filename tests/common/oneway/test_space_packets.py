import io
import random
import struct

import pytest
import space_packet_parser

from cubelink.common.errors import LinkError, OptionError
from cubelink.common.link.messages import Action, Order
from cubelink.common.oneway import erasure
from cubelink.common.oneway.endpoints import UdpAddress
from cubelink.common.oneway.receipts import Receipt, Unfinished
from cubelink.common.oneway.seals import Seals
from cubelink.common.oneway.space_packets import XTCE, Deframer, Framer

PLAIN, KEYED, OTHER = (
    Seals(),
    Seals.agree(bytes(range(32)), b"a" * 32),
    Seals.agree(bytes(range(32)), b"b" * 32),
)


def packed(seals=PLAIN, count=40, **options):
    framer, draw = Framer(seals.packets, **options), random.Random(0)
    symbols = [(2**55 + index // 16, 9, index, draw.randbytes(framer.symbol_size)) for index in range(count)]
    return symbols, framer.pack(symbols)


def found(deframer, data, step=10**9):
    runs = [
        run for at in range(0, len(data), step) for run in deframer.feed(data[at : at + step], final=False)
    ]
    runs += deframer.feed(b"", final=True)
    return [(run.block, run.sources, *symbol) for run in runs for symbol in run.symbols]


def foreign(apid, body):
    return struct.pack(">HHH", apid, 0xC000, len(body) - 1) + body


@pytest.mark.parametrize("seals", [PLAIN, KEYED])
def test_an_independent_parser_reads_the_packets_by_their_xtce(seals):
    symbols, packets = packed(seals, apid=1234, size=301)
    definition = space_packet_parser.load_xtce(XTCE)
    split = list(space_packet_parser.ccsds_generator(io.BytesIO(b"".join(packets))))
    assert list(map(len, split)) == [300] * 40
    for count, (packet, (block, sources, index, data)) in enumerate(zip(split, symbols, strict=True)):
        fields = definition.parse_bytes(packet)
        expected = dict(VERSION=0, TYPE=0, PKT_APID=1234, SEQ_FLGS=3, SRC_SEQ_CTR=count, PKT_LEN=293)
        assert fields.items() >= (expected | dict(BLOCK=block, SOURCES=sources, INDEX=index)).items()
        assert (
            fields["PLAIN_SYMBOL"] == data if seals is PLAIN else len(fields["ENCRYPTED_SYMBOL"]) == len(data)
        )
        assert (data[:16] in packet) == (seals is PLAIN)


@pytest.mark.parametrize("step", [1, 100, 10**9])
def test_only_the_damaged_packets_of_a_recording_are_lost(step):
    symbols, packets = packed(size=128)
    packets[0], packets[-1] = packets[0][50:], packets[-1][:50]
    packets[5] = packets[5][:4] + b"\xff" + packets[5][5:]  # it claims to be longer than the recording
    packets[9] = packets[9][:70] + bytes([packets[9][70] ^ 4]) + packets[9][71:]
    packets[20] = packets[20][:100]
    packets[12] += foreign(2047, b"\x55" * 300) + foreign(100, b"\xcb\x4c" * 200) + b"noise"
    sound = [symbol for at, symbol in enumerate(symbols) if at not in (0, 9, 20, 39)]
    arrived = found(deframer := Deframer([PLAIN.packets]), b"".join(packets), step)
    assert arrived in (sound, sound[:4] + sound[5:]) and deframer.damaged == 2


def test_packets_are_taken_only_under_an_allowed_key_and_of_the_apid_asked_for():
    symbols, packets = packed(KEYED, apid=7)
    data = b"".join(packets)
    assert found(Deframer([OTHER.packets, KEYED.packets], 7), data) == symbols
    for deframer, recording, cause in (
        (Deframer([OTHER.packets]), data, "another --station-key"),
        (Deframer([PLAIN.packets]), data, "encrypted"),
        (Deframer([KEYED.packets]), b"".join(packed()[1]), "without keys"),
        (Deframer([KEYED.packets], 8), data, "APID"),
    ):
        assert not found(deframer, recording) and cause in deframer.why_none()


@pytest.mark.parametrize("sources", [1, 2, 3, 8, 9, 100])
def test_any_symbols_of_any_passes_give_the_source_back(sources):
    draw = random.Random(sources)
    source = [draw.randbytes(10) for _ in range(sources)]
    first, later = erasure.encode(source, sources + 1), erasure.encode(source, 5 * sources)
    assert later[: len(first)] == first
    for _ in range(10):
        assert erasure.decode(sources, dict(draw.sample(list(enumerate(later)), sources))) == source


def test_the_formats_keep_their_bytes():
    """Recordings and receipts of this version must stay readable."""
    assert [each.hex() for each in erasure.encode([b"ab", b"cd", b"ef"], 6)[3:]] == GOLDEN_REPAIR
    for seals, end in zip((PLAIN, KEYED), GOLDEN_ENDS, strict=True):
        framer = Framer(seals.packets, size=128)
        assert framer.pack([(1, 2, 3, bytes(framer.symbol_size))])[0][-8:].hex() == end
    assert Receipt.unpack(bytes.fromhex(GOLDEN_RECEIPT), KEYED.receipts) == RECEIPT


RECEIPT = Receipt(
    b"s" * 12, 5, [7, 2], [Unfinished(9, 3, [0, 4])], [Order(1, b"x" * 12, Action.DROP)], [(1, b"y" * 12)]
)
GOLDEN_REPAIR = ["eef1", "627d", "42ca"]
GOLDEN_ENDS = ["1443ec2cefb64b0a", "f972c5953e622e8d"]
GOLDEN_RECEIPT = (
    "434c5211ccc7de8085d8c2187296c726c8cc78f03ade6b0788fb010ae5af113f77e413d1ca407cafe95260e63a"
    "4010b8343394a72f652adebf47e90ea1082e71887d257234b372f0976e98211f860cf4a8a167e4a09f34ded17d64a2da"
)


@pytest.mark.parametrize("seals", [PLAIN, KEYED])
def test_a_receipt_with_any_damage_or_other_keys_is_refused(seals):
    data = RECEIPT.pack(seals.receipts)
    assert Receipt.unpack(data, seals.receipts) == RECEIPT
    flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(len(data))]
    others = [RECEIPT.pack(seal) for seal in (OTHER.receipts, KEYED.packets)]
    for bad in [*flipped, *(data[:at] for at in range(len(data))), *others]:
        with pytest.raises(LinkError):
            Receipt.unpack(bad, seals.receipts)


def test_udp_addresses_are_read_as_zeromqs_are():
    assert UdpAddress.parse("UDP://LocalHost:5755/") == UdpAddress("127.0.0.1", 5755, True)
    assert UdpAddress.parse("udp://*:*", bind=True) == UdpAddress("0.0.0.0", 0, False)
    assert str(UdpAddress.parse("udp://[::1]:9")) == "udp://[::1]:9"
    with pytest.raises(OptionError, match="udp://127"):
        UdpAddress.parse("udp://localhost")
