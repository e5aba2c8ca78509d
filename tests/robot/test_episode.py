import pytest

from askwise import Calibration, Gate, InputError
from askwise_policies import STOP, Candidate, Inference, Observation, Pose
from askwise_robot.episode import Navigation, Outcome, Phase

SEEN = Observation((*(Candidate(name, name, (Pose(1.0),)) for name in "abc"), STOP))
UNSURE = Inference([5, 5, None, -20], "next")


@pytest.fixture
def clock():
    return [0.0]


@pytest.fixture
def navigation(demo_calibration, clock):
    gate = Gate(Calibration.load(demo_calibration).model_copy(update={"threshold": 0.5}))
    return Navigation("first", gate, help_timeout=10, clock=lambda: clock[0])


def test_only_a_valid_answer_to_the_open_request_moves_the_robot(navigation):
    step = navigation.decide(SEEN, UNSURE)
    for request, action, message in (
        ("old", 0, "not open"),
        (step.request_id, 4, "range"),
        (step.request_id, -1, "range"),
        (step.request_id, 2, "masked"),
    ):
        with pytest.raises(InputError, match=message):
            navigation.answer(request, action)
    assert (navigation.phase, navigation.policy_state, step.decision.actions) == (Phase.ASKING, "first", [0, 1])
    navigation.answer(step.request_id, 3)
    with pytest.raises(InputError, match="not open"):
        navigation.answer(step.request_id, 0)
    navigation.arrived()
    assert (navigation.outcome, navigation.policy_state, navigation.asks) == (Outcome.STOPPED, "next", 1)


def test_a_late_answer_finds_the_episode_over(navigation, clock):
    step = navigation.decide(SEEN, UNSURE)
    clock[0] = 10.0
    with pytest.raises(InputError, match="not open"):
        navigation.answer(step.request_id, 0)
    assert (navigation.outcome, step.action) == (Outcome.HELP_TIMEOUT, None)


def test_abort(navigation):
    navigation.answer(navigation.decide(SEEN, UNSURE).request_id, None)
    assert navigation.outcome is Outcome.ABORTED
