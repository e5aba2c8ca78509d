"""Ways over sensed floor, checked against the boxes that were rendered."""

import math
from itertools import pairwise

import numpy as np
import pytest

from askwise_policies import STOP, Candidate, Inference, Observation, Pose
from askwise_policies.geometry import compose, distance
from askwise_robot.action_spaces.proposing import FixedSteps
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, UNKNOWN, FloorMap
from askwise_robot.mapping.planning import Reachable
from askwise_robot.pointing.legs import Legs
from askwise_robot.pointing.ways import Unreachable
from askwise_robot.trip.codes import Cause, Outcome, Phase
from ray_casting import all_round, room_with_a_door
from trips import begun, decide, look_again, moved, policy_state, ready

BOXES = [*room_with_a_door(), (-1.2, -1.2, 0, -0.6, -0.6, 0.4)]
CLEARANCE, START = 0.28, Pose(-1.0, 0.5, 0, 2.0)
AHEAD = Observation((Candidate("a", "a", (Pose(1.0),)), STOP))


def look(pose):
    return all_round(BOXES, pose.x, pose.y, pose.yaw)


def room_around(line):
    """The least distance from a line to any box."""
    points = np.concatenate([np.linspace(a[:2], b[:2], 100) for a, b in pairwise(line)])[:, None]
    boxes = np.array(BOXES[1:])
    return np.linalg.norm(points - points.clip(boxes[:, :2], boxes[:, 3:5]), axis=-1).min()


@pytest.fixture(scope="module")
def floor():
    at_the_door = Pose(0.5, 1.0, 0, -1.0)
    return FloorMap().sensing(at_the_door, look(at_the_door)).sensing(START, look(START))


def test_the_map_holds_what_was_seen_and_no_more(floor):
    kinds = {(1.5, -1.5): FREE, (0.5, 4): FREE, (2.04, 0): OBSTACLE, (-0.9, -0.62): OBSTACLE, (-1.5, 2.6): UNKNOWN}
    assert floor.at(np.array([*kinds, (99, -99)])).tolist() == [*kinds.values(), UNKNOWN]
    free, boxes = floor.centres(*np.nonzero(floor.cells == FREE))[:, None], np.array(BOXES[1:])
    assert not ((free > boxes[:, :2] + 0.05) & (free < boxes[:, 3:5] - 0.05)).all(-1).any()


def test_every_way_keeps_its_clearance_over_sensed_floor(floor):
    reachable, rng = Reachable(floor, START, CLEARANCE, 10), np.random.default_rng(0)
    for place in rng.choice(reachable.places, 40):
        line = reachable.way_to(Pose(*place), False).points
        assert line[0][:2] == START[:2] and math.dist(line[-1][:2], place) < 0.05 and len(line) <= 5
        assert room_around(line) > CLEARANCE
        assert all((floor.at(np.linspace(a[:2], b[:2], 100)) == FREE).all() for a, b in pairwise(line))


@pytest.mark.parametrize(
    ("place", "reach", "cause"),
    [(Pose(4, 0), 10, "not sensed"), (Pose(0.5, 5), 3, "the limit is 3 m"), (Pose(1e300, 0), 10, "m away")],
)
def test_a_place_that_cannot_be_reached_is_refused_with_the_cause(floor, place, reach, cause):
    with pytest.raises(Unreachable, match=cause):
        Reachable(floor, START, CLEARANCE, reach).way_to(place, False)


def test_a_wide_robot_is_not_sent_through_the_door(floor):
    with pytest.raises(Unreachable, match="wide enough"):
        Reachable(floor, START, 0.55, 10).way_to(Pose(0.5, 4.5), False)


def test_a_click_on_a_picture_means_the_floor_or_the_foot_of_the_wall(floor):
    here = Pose(0, 0, 0, math.pi / 2)
    assert floor.looked_at(here, -math.pi / 2, -0.8, 0.8)[:2] == pytest.approx((1, 0), abs=0.05)
    for rise in (-0.1, 0.0, 0.5):
        assert floor.looked_at(here, -math.pi / 2, rise, 0.8)[:2] == pytest.approx((2, 0), abs=0.08)


@pytest.mark.parametrize(("propose", "most"), [(Waypoints(), 4), (FixedSteps(), 60), (FixedSteps(0.25, 30), 60)])
def test_one_answer_takes_the_robot_through_the_door_and_stops_it(floor, propose, most):
    machine, line, place = begun(max_steps=most, always_ask=True), [START], Pose(0.5, 4.5)
    offered = propose(look(START))
    while machine.phase is not Phase.ENDED:
        step = decide(machine, Observation(*offered, line[-1]), Inference([0.0] * len(offered[0])))
        if machine.phase is Phase.ASKING:
            machine.point(step.request_id, Reachable(floor, START, CLEARANCE, 10).way_to(place, True))
            step = machine.step
        line += [compose(line[-1], pose) for pose in step.chosen.path]
        assert sum(distance(*hop) for hop in pairwise((Pose(), *step.chosen.path))) <= 2.5
        assert step.chosen.stop or step.chosen.picture is not None
        moved(machine)
    assert (machine.ended.outcome, machine.asks) == (Outcome.STOPPED, 1)
    assert [step.source for step in machine.steps[:2]] == ["operator", "guidance"]
    assert distance(line[-1], place) < 0.25 and room_around(line) > CLEARANCE


def test_a_leg_is_pictured_as_a_waypoint_that_way_would_be():
    candidates, views = Waypoints()(look(Pose()))
    straight = next(one for one in candidates if len(one.path) == 1)
    leg = Legs((Pose(), straight.path[0]), False).leg(candidates, np.ones(9, bool), Observation(candidates, views))
    assert candidates[leg.action] is straight and (leg.move.picture == straight.picture).mean() > 0.97


def pointed(metres, max_steps=15):
    machine = begun(max_steps=max_steps)
    decide(machine, AHEAD, Inference([0, 9]))
    machine.ask_instead("a test")
    machine.point(machine.step.request_id, Legs((Pose(), Pose(metres)), False))
    return machine


def go_on(machine, x):
    moved(machine)
    return decide(machine, Observation(AHEAD.candidates, odometry=Pose(x)), Inference([0, 9]))


def test_the_policy_takes_over_at_the_place_and_each_leg_counts_as_a_step_without_a_body():
    machine = pointed(4)
    assert (go_on(machine, 2).source, go_on(machine, 4).source, machine.asks) == ("guidance", "policy", 1)
    machine = pointed(9, max_steps=2)
    go_on(machine, 2.25)
    moved(machine)
    assert machine.ended.outcome is Outcome.STEP_LIMIT


def test_a_way_that_fails_comes_back_as_a_request_that_says_so():
    step = go_on(pointed(4), 0.5)
    assert step.decision.ask and step.cause is Cause.UNREACHABLE and "come off the way" in step.decision.reason
    machine = pointed(4)
    look_again(machine)
    assert "was moved on its way" in decide(machine, AHEAD, Inference([0, 9])).decision.reason
    machine = pointed(4)
    while moved(machine, "blocked", "a chair") or machine.phase is not Phase.ENDED:
        step = decide(machine, AHEAD, Inference([0, 9]))
        assert step.cause is Cause.WAY_BLOCKED and step.decision.reason.endswith("is blocked: a chair")
        machine.point(step.request_id, Legs((Pose(), Pose(4)), False))
    assert (machine.ended.outcome, machine.asks, machine.steps) == (Outcome.MOTION_FAILED, 4, ())


def test_a_new_instruction_drops_the_way_and_renews_the_step_limit():
    machine = pointed(9, max_steps=2)
    go_on(machine, 2.25)
    machine.instruct("Go back.")
    moved(machine, "failed")
    ready(machine, "fresh")
    assert policy_state(machine, AHEAD) == "fresh" and decide(machine, AHEAD, Inference([9, 0])).source == "policy"
    moved(machine)
    assert (machine.phase, len(machine.steps)) == (Phase.OBSERVING, 2)
    machine.end(Outcome.CANCELLED, "by the test")
    assert machine.ended.taken_over
