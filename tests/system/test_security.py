import socket
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import zmq
import zmq.auth

from cubelink.common.errors import LinkError
from cubelink.common.link.messages import MAX_MESSAGE
from cubelink.common.zeromq.addresses import Address
from cubelink.ground.service.zeromq import ListenOptions, listening


def test_only_an_allowed_sender_with_the_stations_key_is_heard(
    keys, station, start, save, cube, read, tmp_path
):
    ground = station("--key", "ground.key_secret", "--allow", "sat.key")

    def send(name, *flags):
        return start("send", save(cube, name), "--to", ground.address, *flags)

    refused = {
        "refuses our key": send("a", "--key", "stranger.key_secret", "--station-key", "ground.key"),
        "--station-key is not its key": send("b", "--key", "sat.key_secret", "--station-key", "stranger.key"),
        "it wants keys": send("c"),
    }
    for cause, sender in refused.items():
        sender.ends(1)
        assert cause in sender.output
    ground.says(f"not in --allow: {keys['stranger'].public.decode()}")
    ground.says("has the wrong --station-key, or no keys")
    send("allowed", "--key", "sat.key_secret", "--station-key", "ground.key").ends()
    ground.stop()
    assert [path.name for path in (tmp_path / "out").glob("*.clk")] == ["allowed.clk"]
    assert np.array_equal(read("out/allowed.hdr"), cube)


def test_a_station_outlives_malformed_messages_and_a_sender_with_keys(keys, station, start, save, cube, read):
    ground = station("--scenes", 1)
    with zmq.Context() as context:
        for frames in ([b""], [b"a", b"b", b"c"], [bytes(MAX_MESSAGE + 1000)], [b"\x11" * 100]):
            with context.socket(zmq.DEALER) as socket:
                socket.linger = 2000
                socket.connect(ground.address)
                socket.send_multipart(frames)
    send = ["send", save(cube), "--to", ground.address]
    keyed = start(*send, "--key", "sat.key_secret", "--station-key", "ground.key")
    keyed.ends(1)
    assert "it uses no keys" in keyed.output
    ground.says("the sender uses keys")
    start(*send).ends()
    ground.ends()
    assert np.array_equal(read("out/scene.hdr"), cube)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_a_message_that_never_ends_does_not_take_the_stations_memory(station):
    ground = station()
    port, sent = int(ground.address.rpartition(":")[2]), 0
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
    ready = b"\x05READY\x0bSocket-Type\x00\x00\x00\x06DEALER"
    part = b"\x03" + MAX_MESSAGE.to_bytes(8) + bytes(MAX_MESSAGE)  # long, and more follows
    with socket.create_connection(("127.0.0.1", port)) as connection, pytest.raises(ConnectionError):
        connection.sendall(greeting + bytes([4, len(ready)]) + ready)
        while sent < 400e6:
            connection.sendall(part)
            sent += len(part)
            time.sleep(0.001)
    ground.says("too many parts")
    ground.stop()


def test_an_ipc_path_is_taken_only_from_a_process_that_has_ended(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("mine")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("link")
    with listening(ListenOptions(Address.parse("ipc://link"))):
        for name, cause in (("link", "already in use"), ("file", "is no socket")):
            with (
                pytest.raises(LinkError, match=cause),
                listening(ListenOptions(Address.parse(f"ipc://{name}"))),
            ):
                pass
    assert Path("file").read_text() == "mine"
