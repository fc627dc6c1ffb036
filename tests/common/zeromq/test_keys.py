import stat

import pytest
import zmq
import zmq.auth

from cubelink.common.errors import InputError, OptionError, OutputError
from cubelink.common.zeromq.addresses import DEFAULT_ADDRESS, Address
from cubelink.common.zeromq.keys import read_key_pair, read_public_keys, write_key_pair
from cubelink.ground.service.zeromq import ListenOptions
from cubelink.onboard.service.zeromq import Destination


@pytest.mark.parametrize(
    "text", [DEFAULT_ADDRESS, "localhost:5755", "TCP://127.8.0.1:1", "[::1]:80", "ipc://link"]
)
def test_loopback_needs_no_keys(text):
    assert (
        ListenOptions(Address.parse(text)).address.is_local
        and Destination(Address.parse(text)).address.is_local
    )


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "192.0.2.1", "[::]", "eth0", "127.0.0.1.example", "127.1"])
def test_any_other_address_needs_keys_before_a_socket_is_made(keys, host):
    address = Address.parse(f"tcp://{host}:5755", bind=True)
    for make in (ListenOptions, Destination, lambda address: ListenOptions(address, keys["ground"])):
        with pytest.raises(OptionError, match="needs keys"):
            make(address)
    assert ListenOptions(address, keys["ground"], frozenset([keys["sat"].public])).address == address


@pytest.mark.parametrize(
    "text",
    [
        "",
        "5755",
        "tcp://host",
        "udp://127.0.0.1:1",
        "127.0.0.1:70000",
        "*:1",
        "127.0.0.1:0",
        "127.0.0.1:1;a:2",
    ],
)
def test_what_is_no_address_to_send_to_is_refused(text):
    with pytest.raises(OptionError, match="is no address"):
        Address.parse(text)


def test_keygen_makes_a_private_certificate_and_replaces_none(command, tmp_path):
    command("keygen", "sat")
    secret = tmp_path / "sat.key_secret"
    pair = read_key_pair(secret)
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600 and pair.secret.decode() not in repr(pair)
    assert zmq.auth.load_certificate(secret) == (pair.public, pair.secret)
    assert zmq.auth.load_certificate(tmp_path / "sat.key") == (pair.public, None)
    with pytest.raises(OutputError, match="never replaced"):
        write_key_pair(tmp_path / "sat")


def test_allowed_keys_come_from_files_folders_and_lists_as_people_save_them(keys, tmp_path):
    sat, stranger, odd = keys["sat"].public.decode(), keys["stranger"].public.decode(), "#0000" * 8
    odd = odd.replace("#0000", "0#000")
    text = (
        f"\ufeff# senders\r\n\r\n  {sat}  # flight model\r\n#{stranger}\r\nPUBLIC-KEY = '{odd}'\r\n{'#' * 40}"
    )
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert read_public_keys([tmp_path / "list.txt"]) == {sat.encode(), odd.encode()}
    assert read_public_keys([tmp_path]) == {pair.public for pair in keys.values()}
    made = zmq.auth.create_certificates(tmp_path, "other")
    assert {read_key_pair(tmp_path / made[1]).public} == read_public_keys([tmp_path / made[0]])


def test_the_wrong_kind_of_key_file_is_named_as_such(keys, tmp_path):
    (tmp_path / "cut.txt").write_bytes(b"\n" + keys["sat"].public[:-1])
    (tmp_path / "empty.txt").touch()
    for name, cause in (
        ("sat.key_secret", "a secret key"),
        ("cut.txt", "line 2"),
        ("empty.txt", "no public key"),
    ):
        with pytest.raises(InputError, match=cause):
            read_public_keys([tmp_path / name])
    with pytest.raises(InputError, match="must hold one secret key"):
        read_key_pair(tmp_path / "sat.key")
