"""Decode seeded mutations of the golden streams, whose checksums are repaired. Prints the outcomes."""

import json
import random
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from cubelink.common import CubelinkError
from cubelink.common.container.packets import Key, Kind, Packet, scan
from cubelink.ground import Stream
from cubelink.ground.facts import describe_stream


def mutated_body(body, chance):
    body = bytearray(body)
    for _ in range(chance.choice([1, 1, 1, 2, 8])):
        # The start of a body holds its sizes and parameters, so it gets more than its share.
        at = chance.randrange(min(len(body), chance.choice([24, 200, 10**9])) + 1)
        old = body[at] if at < len(body) else 0
        match chance.randrange(7):
            case 0:
                del body[at:]
            case 1:
                body[at:at] = chance.randbytes(chance.choice([1, 2, 64]))
            case 2:
                body[at : at + 40] = bytes([chance.choice([0, 255])]) * len(body[at : at + 40])
            case 3:
                body[at : at + 1] = [(old + chance.choice([-1, 1])) % 256]
            case _:
                body[at : at + 1] = [old ^ 1 << chance.randrange(8)]
    return bytes(body)


def mutated(streams, chance):
    packets = list(chance.choice(streams))
    at = chance.randrange(len(packets))
    key, body = packets[at].key, packets[at].body
    match chance.randrange(12):
        case 0:
            body = chance.choice([p.body for stream in streams for p in stream if p.key.kind == key.kind])
        case 1:
            key = Key(chance.randrange(4), chance.choice([0, 1, 2**40]), chance.choice(list(Kind)), key.strip)
        case _:
            body = mutated_body(body, chance)
    packets[at] = replace(packets[at], key=key, body=body)
    return b"".join(map(bytes, packets))


def outcome(data, chance):
    try:
        stream = Stream(data)
        describe_stream(stream)
        stream.margins()
        lines = slice(200)  # a header may now promise any number
        cube = stream.read(lines=lines, partial=True, preview=chance.random() < 0.2, threads=1)
    except CubelinkError as error:
        return str(error)[:60]
    assert cube.shape[1:] == stream.header.shape[1:]
    return "decoded"


if __name__ == "__main__":
    paths = sorted(Path(__file__).parent.glob("golden/*/*.clk"))
    streams = [
        [Packet(p.key, bytes(p.body), p.tag, p.version) for p in scan(path.read_bytes())] for path in paths
    ]
    outcomes = Counter()
    for seed in range(int(sys.argv[1])):
        print(seed, file=sys.stderr)
        chance = random.Random(seed)
        outcomes[outcome(mutated(streams, chance), chance)] += 1
    print(json.dumps(outcomes))
