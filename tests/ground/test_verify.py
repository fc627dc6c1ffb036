import json

from cubelink.common.container.packets import Key, Kind, Packet, scan
from cubelink.ground import Stream
from cubelink.ground.verify import verify


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def find(data, key):
    return next(packet for packet in scan(data) if packet.key == key)


def test_lost_lines_are_named(long_stream):
    assert verify(long_stream).whole
    strip = Stream(long_stream).tiling.strip(1, 2)
    for layer in range(3):
        (run,) = verify(flipped(long_stream, find(long_stream, strip.key(layer)).end - 9)).lost
        assert (run.lines, run.layers, run.expected) == (strip.lines, layer, 3)


def test_a_sound_packet_that_decodes_wrongly_is_found(long_stream):
    strip = Stream(long_stream).tiling.strip(0, 1)
    own, other = find(long_stream, strip.key(2)), find(long_stream, Key(2, 0, Kind.STRIP, 2))
    wrong = bytes(Packet(own.key, other.body, own.tag, own.version))
    verdict = verify(long_stream[: own.start] + wrong + long_stream[own.end :])
    assert [(run.lines, run.layers) for run in verdict.lost] == [(strip.lines, 0)] and verdict.faults


def test_damage_that_costs_no_line_is_reported(long_stream):
    parity = next(packet for packet in scan(long_stream) if packet.key.kind == Kind.PARITY)
    for at in 30, parity.end - 1, len(long_stream) - 9:
        verdict = verify(flipped(long_stream, at))
        assert not verdict.lost and "no line is lost" in verdict.faults[0]


def test_the_command_searches_folders(tmp_path, command, long_stream):
    (tmp_path / "all/deep").mkdir(parents=True)
    (tmp_path / "all/a.clk").write_bytes(long_stream)
    (tmp_path / "all/deep/b.CLK").write_bytes(flipped(long_stream, find(long_stream, (0, 0, 3, 1)).end - 1))
    lines = Stream(long_stream).tiling.strip(0, 1).lines
    assert command("verify", "all", status=3).stdout.splitlines() == [
        "all/a.clk: whole",
        "all/deep/b.CLK: damaged",
        f"  lines {lines.start}:{lines.stop} are lost",
    ]
    reports = json.loads(command("verify", "none.clk", "all/a.clk", "--json", status=1).stdout)
    assert [each["state"] for each in reports] == ["unreadable", "whole"]
