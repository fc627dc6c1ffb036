from cubelink.common.link.messages import Backlog, Poll, Question
from cubelink.ground.station.tally import Tally


def heard(*polls):
    """Each poll is a time, a session, a number, and the bytes that its sender has resent."""
    tally = Tally()
    for now, session, number, resent in polls:
        tally.note(Poll(session, number, False, Backlog(session, 100 * session, resent), []), now)
    return tally


def test_a_gap_is_a_loss_but_a_late_or_doubled_poll_is_none():
    tally = heard(*((0, 1, number, 0) for number in (7, 8, 11, 9, 9, 11)))
    assert (tally.polls_sent, tally.polls_heard) == (5, 4)


def test_polls_between_two_passes_are_no_loss():
    tally = heard((0, 1, 0, 0), (600, 1, 600, 0))
    assert (tally.polls_sent, tally.polls_heard) == (2, 2)


def test_a_restarted_sender_adds_to_the_resent_bytes_and_replaces_the_backlog():
    tally = heard((0, 1, 0, 50), (1, 1, 1, 70), (60, 2, 0, 0), (61, 2, 1, 5))
    assert tally.resent == 75
    assert tally.last_contact(lambda scene: False) == (61, [Backlog(2, 200, 5)])


def test_nothing_waits_once_every_spooled_scene_is_whole():
    tally, backlog, scenes = Tally(), Backlog(2, 900), [b"a" * 12, b"b" * 12]
    tally.note(Poll(1, 0, False, backlog, [Question(0, scene, []) for scene in scenes]), 0)
    assert tally.last_contact(scenes[:1].__contains__) == (0, [backlog])
    assert tally.last_contact(scenes.__contains__) == (0, [Backlog()])
