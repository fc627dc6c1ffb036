import pickle
import zlib
from dataclasses import replace

import msgpack
import numpy as np
import pytest

from cubelink.common.codec.model import MAGIC, load_model, shipped_model
from cubelink.common.container.models import DEFAULT, FOLDER, shipped_names
from cubelink.common.container.packets import MODEL_KEY
from cubelink.common.container.parts import deflate
from cubelink.common.cube.scene import Scene
from cubelink.common.errors import ModelError
from cubelink.common.fidelity import Fidelity
from cubelink.ground import Stream, decode
from cubelink.onboard import Settings, encode, encode_packets

# Streams name their model by its hash, so a line is added here for each new model and none ever changes.
SHIPPED = {
    "bands-1": "a8344a3809c32f18",
    "components-1": "2fda5d9eb925bf01",
}


def test_every_model_ever_shipped_loads_under_its_hash():
    assert {name: hash.hex() for hash, name in shipped_names().items()} == SHIPPED
    for name, hash in SHIPPED.items():
        assert load_model(FOLDER / f"{name}.clm").hash.hex() == hash


def test_the_default_u_takes_32_multiply_adds_an_observation():
    assert shipped_model(DEFAULT).stages.weights.size == 32 * 256


def changed(part, field, at, value):
    """The shipped model with one number replaced."""
    model = shipped_model(DEFAULT)
    array = getattr(getattr(model, part) if part else model, field).copy()
    array[at] = value
    return replace(
        model, **{part: getattr(model, part)._replace(**{field: array})} if part else {field: array}
    )


def refusal(tmp_path, data):
    (tmp_path / "bad.clm").write_bytes(data)
    with pytest.raises(ModelError, match=r"bad\.clm") as caught:
        load_model(tmp_path / "bad.clm")
    return str(caught.value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("stages", "weights", (0, 0, 0, 0), np.nan), "not orthonormal"),
        (("stages", "weights", (1, 2), 0), "not orthonormal"),
        (("stages", "sources", (0, 0), 7), "skips a row"),
        (("stages", "targets", (1, 1), 7), "skips a row"),
        (("contexts", "own", (9, 0), 9), "looks ahead"),
        (("contexts", "own", (9, 0), 60000), "looks ahead"),
        (("contexts", "weights", (0, 0, 0), np.nan), "weight is out of range"),
        (("contexts", "weights", (0, 0, 0), -1), "weight is out of range"),
        ((None, "frequencies", (1, 0, 0), 60000), "do not add up"),
    ],
)
def test_a_model_that_breaks_a_rule_is_refused(tmp_path, change, cause):
    assert cause in refusal(tmp_path, changed(*change).packed)


@pytest.mark.parametrize(
    ("at", "value", "cause"),
    [
        (0, 2**40, "stages are out of range"),
        (1, 0, "stages are out of range"),
        (2, 9, "too many classes"),
        (4, b"", "wrong size"),
        (4, "text", "Expected `bytes`"),
        (10, 0, "checksum is wrong"),
    ],
)
def test_a_model_with_a_false_field_is_refused(tmp_path, at, value, cause):
    fields = msgpack.unpackb(zlib.decompress(shipped_model(DEFAULT).packed[4:], -15))
    fields[at] = value
    assert cause in refusal(tmp_path, MAGIC + b"\1" + deflate(msgpack.packb(fields)))


def test_other_files_are_refused_by_name(tmp_path):
    packed = shipped_model(DEFAULT).packed
    assert "not a cubelink model" in refusal(tmp_path, b"")
    assert "not a cubelink model" in refusal(tmp_path, pickle.dumps(np.eye(256)))
    assert "upgrade cubelink" in refusal(tmp_path, b"CLM\x03" + packed[4:])
    assert "too long" in refusal(tmp_path, MAGIC + b"\1" + deflate(bytes(32 << 20), 1))
    for size in (4, 100, len(packed) - 1):
        assert "damaged" in refusal(tmp_path, packed[:size])
    with pytest.raises(ModelError, match="cannot be read"):
        load_model(tmp_path / "absent.clm")


def test_a_flipped_bit_is_refused(tmp_path):
    packed, random = shipped_model(DEFAULT).packed, np.random.default_rng(0)
    for at in random.integers(len(MAGIC), len(packed), size=60):
        damaged = bytearray(packed)
        damaged[at] ^= 1 << random.integers(8)
        assert "damaged" in refusal(tmp_path, damaged)


@pytest.fixture
def custom(tmp_path):
    path = tmp_path / "custom.clm"
    path.write_bytes(changed("contexts", "weights", 0, 0.1).packed)
    return path


def test_a_custom_model_travels_once_outside_the_rate(custom, pines):
    cube, size = pines[:48, :48], custom.stat().st_size
    data = encode(cube, rate=0.5, model=custom)
    custom.unlink()
    summary, error = Stream(data).summary(), cube - decode(data).astype(float)
    assert size < summary.model_bytes < size + 64
    assert 0.48 < 8 * (len(data) - summary.model_bytes) / cube.size <= 0.5
    assert 10 * np.log10(np.square(cube, dtype=float).sum() / np.square(error).sum()) > 35


@pytest.mark.parametrize("swapped", [False, True])
def test_a_stream_is_never_decoded_with_another_model(custom, cube, swapped):
    packets = list(encode_packets(Scene(cube), Settings(Fidelity(), model=custom)))
    others = [packet for packet in packets if packet.key != MODEL_KEY]
    wrong = [replace(own, body=shipped_model(DEFAULT).packed) for own in packets if own.key == MODEL_KEY]
    with pytest.raises(ModelError, match="needs model"):
        decode(b"".join(map(bytes, others + wrong * swapped)), partial=True)
