import pytest

from cubelink.onboard.sender.pacing import LinkSettings, Pacer


@pytest.mark.parametrize(("is_flowing", "messages"), [(True, 15), (False, 2)])
def test_a_stall_is_made_up_for_but_a_rest_is_not(is_flowing, messages):
    pacer, sent = Pacer(LinkSettings(8e5)), 0  # a message of 1,000 bytes takes 0.01 s
    pacer.spend(0, 1000)
    pacer.free_at, pacer.is_flowing = 0.005, is_flowing
    while pacer.free_at < 0.15 - 1e-9:
        pacer.spend(0.15, 1000)
        sent += 1
    assert sent == messages
