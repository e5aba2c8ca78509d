"""The rules of a trip that hold where there is a body."""

import pytest

from askwise_policies import STOP, Candidate, Inference, Observation, Pose
from askwise_robot.pointing.legs import Legs
from askwise_robot.trip.codes import Cause, Outcome, Phase, Refusal
from askwise_robot.trip.wording import Refused
from trips import begun, decide, moved

ROBOT = {"on_robot": True, "retries": 1, "stuck_asks": 3}
CANDIDATES = (Candidate("a", "a", (Pose(1.0),)), STOP)
PATCH = [(1.0, 0.0), (2.0, 0.0), (2.0, 1.0)]


def step_at(machine, x=0.0):
    return decide(machine, Observation(CANDIDATES, odometry=Pose(x)), Inference([9, 0]))


def test_a_blocked_motion_that_got_somewhere_new_uses_up_no_retry():
    machine = begun(**ROBOT)
    for x in range(0, 30, 3):
        assert step_at(machine, x).cause is None
        moved(machine, "blocked")
    assert machine.asks == 0


def test_to_go_to_and_fro_is_no_progress():
    machine = begun(**ROBOT)
    for x in [0, 3] * 4:
        if not machine.ended:
            if (step := step_at(machine, x)).cause:
                machine.answer(step.request_id, 0)
            moved(machine, "blocked")
    assert (machine.ended.outcome, machine.asks) == (Outcome.MOTION_FAILED, 3)


def test_it_asks_about_a_patch_once_it_has_found_no_other_way():
    machine = begun(**ROBOT)
    for _ in range(2):
        step = step_at(machine)
        assert step.cause is None
        machine.moved(step.observation_id, "blocked", "no floor was seen", PATCH)
    step = step_at(machine)
    assert (step.cause, step.patch) == (Cause.UNSEEN, PATCH) and step.decision.reason.endswith("no floor was seen")
    assert machine.answer_patch(step.request_id) == PATCH and machine.phase is Phase.OBSERVING
    assert step_at(machine).cause is None


def test_a_request_without_a_patch_takes_no_answer_about_one():
    machine = begun(always_ask=True, **ROBOT)
    with pytest.raises(Refused) as refusal:
        machine.answer_patch(step_at(machine).request_id)
    assert refusal.value.code is Refusal.NO_PATCH and machine.phase is Phase.ASKING


@pytest.mark.parametrize(("metres", "motions"), [(9.0, 1), (18.0, 2)])
def test_a_pointed_way_is_one_motion_and_one_step_with_no_look_round(metres, motions):
    machine = begun(max_steps=1, always_ask=True, **ROBOT)
    machine.point(step_at(machine).request_id, Legs((Pose(), Pose(metres)), True))
    for motion in range(1, motions + 1):
        assert machine.step.chosen.path == (Pose(9.0),)
        moved(machine)
        assert machine.command.brief and machine.command.previous.chosen.path == (Pose(9.0),)
        step_at(machine, 9.0 * motion)
    moved(machine)
    assert (machine.ended.outcome, machine.asks) == (Outcome.STOPPED, 1)


def test_at_the_limit_it_asks_whether_to_go_on_but_not_for_ever():
    machine, asked_at = begun(max_steps=2, goes_on=True, **ROBOT), []
    while not machine.ended:
        step = step_at(machine, len(machine.steps))
        if step.cause:
            assert step.cause is Cause.STEP_LIMIT
            asked_at.append(step.number)
            machine.answer(step.request_id, 0)
        moved(machine)
    assert asked_at == [2, 4, 6] and (machine.ended.outcome, machine.ended.steps) == (Outcome.STEP_LIMIT, 8)


def test_a_driver_that_is_discovered_late_still_makes_it_ask_at_the_limit():
    machine = begun(max_steps=1, retries=1, stuck_asks=3)
    step_at(machine)
    machine.put_on_robot(goes_on=True)
    moved(machine)
    assert step_at(machine, 1).cause is Cause.STEP_LIMIT


def test_a_robot_that_can_only_turn_asks():
    turn = Candidate("turn", "turn round", (Pose(yaw=3.0),))
    assert decide(begun(**ROBOT), Observation((turn, STOP)), Inference([0, 9])).cause is Cause.HEMMED_IN
