import numpy as np
import pytest

from cubelink.common import StreamError
from cubelink.common.container.packets import Kind, scan
from cubelink.common.cube.scene import Scene
from cubelink.common.fidelity import Fidelity
from cubelink.ground import Stream, decode
from cubelink.onboard import Settings, encode
from cubelink.onboard.encoder.scene import SceneEncoder

from ...codec.scenes import light_of, rate_of, recorded, tiled


@pytest.mark.parametrize("fidelity", [{}, {"rate": 2}, {"snr": 50}, {"within_noise": 0.5}])
def test_a_live_scene_resumes_from_its_state_and_may_end_early(pines, fidelity):
    raw = recorded(light_of(pines[..., ::8], 150, 64), 20, detector=1)
    scene = Scene(np.broadcast_to(np.uint16(0), (640, *raw.shape[1:])))
    settings, state, data = Settings(Fidelity.of(**fidelity), layers=(0.5,)), None, b""
    steady = SceneEncoder(scene, settings, 64)
    for lines in np.split(raw, [64, 128]):
        resumed = SceneEncoder(scene, settings, 64, state)
        packets = resumed.code(lines)
        assert packets == steady.code(lines)
        state, data = resumed.state, data + b"".join(map(bytes, packets))
    data += bytes(*SceneEncoder(scene, settings, 64, state).end())
    assert Stream(data).summary().complete and Stream(data).segment_header(1).pattern == 0
    assert np.abs(decode(data).astype(int) - raw).max() <= (500 if fidelity else 0)
    assert rate_of(data, raw) <= fidelity.get("rate", 16)


@pytest.mark.parametrize("differing", [np.s_[:], np.s_[0, 0], np.s_[-1, -1]])
def test_shares_of_two_scenes_with_one_header_never_pass_for_a_third(cube, differing):
    other = cube.copy()
    other[differing] += 1
    with tiled(16 * 21, 2):
        first, second = encode(cube), encode(other)

    def share(data, segments):
        wanted = (own for own in scan(data) if own.key.kind == Kind.SCENE or own.key.segment in segments)
        return b"".join(data[own.start : own.end] for own in wanted if own.key.layer < 7)

    if differing == np.s_[-1, -1]:  # their first segments are the same, so this is the second scene
        np.testing.assert_array_equal(Stream(share(first, [0]), share(second, [1, 2])).read(), other)
    else:
        with pytest.raises(StreamError, match="scenes"):
            Stream(share(first, [0]), share(second, [1, 2])).read()
