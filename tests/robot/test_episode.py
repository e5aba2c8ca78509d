import pytest

from askwise import Calibration, Gate, InputError
from askwise_policies import STOP, Candidate, Inference, Observation, Pose
from askwise_robot.episode import STUCK, Navigation, Outcome, Phase
from askwise_robot.pointing.viewpoints import Hops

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
    navigation.moved()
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


def test_a_fork_goes_its_own_way(navigation):
    heard = []
    navigation.subscribers.append(heard.append)
    request = navigation.decide(SEEN, UNSURE).request_id
    twin = navigation.fork()
    twin.answer(request, 3)
    twin.moved()
    assert (twin.outcome, navigation.phase, navigation.steps, heard) == (Outcome.STOPPED, Phase.ASKING, [], ["decided"])
    navigation.answer(request, 1)
    navigation.moved("world_ended")
    assert [step.action for step in (*navigation.steps, *twin.steps)] == [1, 3]
    assert navigation.outcome is Outcome.WORLD_ENDED and heard == ["decided", "executed", "ended"]


def test_guided_steps_are_no_asks(navigation):
    navigation.point(navigation.decide(SEEN, UNSURE).request_id, Hops((Pose(1.0), Pose(2.0)), False, ("a", "b")))
    for inference in (UNSURE, Inference([9, 0, 0, 0])):
        navigation.moved()
        navigation.decide(SEEN, inference)
    navigation.moved()
    assert [(step.source, step.action) for step in navigation.steps] == [
        ("operator", 0),
        ("guidance", 1),
        ("policy", 0),
    ]
    assert navigation.asks == 1


@pytest.mark.parametrize(("how", "tries"), [("blocked", 3), ("failed", 1)])
def test_only_a_blocked_step_is_tried_again(how, tries):
    navigation = Navigation("first", None, retries=2)
    for _ in range(tries):
        navigation.decide(SEEN, UNSURE)
        navigation.moved(how, "a chair")
    assert (navigation.outcome, navigation.message, navigation.steps) == (Outcome.MOTION_FAILED, "a chair", [])
    assert navigation.policy_state == "first"


def test_a_blocked_robot_looks_again_then_asks_as_stuck_and_at_last_gives_up():
    navigation, reasons = Navigation("first", None, retries=1, stuck_asks=2), []
    for how in ("blocked", "blocked", "arrived", *["blocked"] * 4):
        step = navigation.decide(SEEN, UNSURE)
        reasons.append(step.decision.reason)
        if navigation.phase is Phase.ASKING:
            navigation.answer(step.request_id, 1)
        navigation.moved(how, "a chair")
    assert reasons == ["", "", STUCK, "", "", STUCK, STUCK] and navigation.asks == 3
    assert (navigation.outcome, navigation.message, len(navigation.steps)) == (Outcome.MOTION_FAILED, "a chair", 1)


def test_a_robot_with_nowhere_to_go_asks_before_it_stops():
    assert Navigation(None, None, stuck_asks=1).decide(Observation((STOP,)), Inference([0])).decision.reason == STUCK
