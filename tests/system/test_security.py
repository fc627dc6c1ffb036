import numpy as np
import zmq
import zmq.auth

from cubelink.common.link.messages import MAX_MESSAGE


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
