"""The machine with a real memory, on a ring of six viewpoints that are 4 m apart."""

import math
import random

import pytest

from askwise.monitoring.steering.ladder import cold_gate
from askwise_policies import STOP, Candidate, Inference, Observation, Pose
from askwise_robot.memory.building import Memory
from askwise_robot.memory.places import Spot
from askwise_robot.memory.trip_memory import TripMemory
from askwise_robot.pointing.viewpoints import SeenGraph, Viewpoint
from askwise_robot.trip.codes import Cause, Outcome, Phase, Refusal
from askwise_robot.trip.commands import Reset
from askwise_robot.trip.machine import TripMachine
from askwise_robot.trip.settings import TripSettings
from askwise_robot.trip.wording import Refused
from trips import decide, moved, ready

RING = [Pose(4 * math.cos(n * math.tau / 6), 4 * math.sin(n * math.tau / 6)) for n in range(6)]


class Ring:
    """From viewpoint 0. The gate asks at every step, so whatever is done unasked is memory's doing."""

    def __init__(self, memory, instruction, cut_off=0.1, **settings):
        self.memory, self.at, self.shut, self.origin = TripMemory(memory, "trip", cut_off), 0, set(), Pose()
        self.machine = TripMachine(instruction, cold_gate(), TripSettings(**settings), memory=self.memory)

    def run(self, steps=50):
        """Until it asks, pauses or ends."""
        machine = self.machine
        for _ in range(steps):
            if isinstance(machine.command, Reset):
                ready(machine)
            elif machine.phase is Phase.OBSERVING:
                self.look()
            elif machine.phase in (Phase.MOVING, Phase.HALTING):
                self.at = self.at if machine.step.chosen.stop else int(machine.step.chosen.id)
                moved(machine)
        for event in machine.take_events():
            self.memory.follow(event)
        return machine.step

    def look(self):
        edges = [edge for n in range(6) if not (self.at in (edge := (n, (n + 1) % 6)) and edge in self.shut)]
        viewpoints = [Viewpoint(str(n), RING[n], "", True, n == self.at) for n in range(6)]
        self.memory.sensed(SeenGraph(viewpoints, edges), self.origin, RING[self.at])
        onward = [sum(edge) - self.at for edge in edges if self.at in edge]
        candidates = (*(Candidate(str(n), "", (RING[n].relative_to(RING[self.at]),)) for n in onward), STOP)
        decide(self.machine, Observation(candidates, odometry=RING[self.at]), Inference([0] * len(candidates)))


@pytest.fixture
def memory():
    made = Memory()
    for trip, (text, at) in enumerate((("go to the hall", 2), ("go to the bathroom", 1), ("go to the bathroom", 4))):
        made.learn(str(trip), text, Spot(RING[at], str(at)), chosen=True)
    return made


def test_when_it_is_sure_it_goes_unasked_past_the_step_limit_and_that_teaches_nothing(memory):
    ring = Ring(memory, "head for the hall", max_steps=1)
    ring.run()
    assert (ring.at, ring.machine.ended.outcome, ring.machine.asks) == (2, Outcome.STOPPED, 0)
    assert [step.source for step in ring.machine.steps] == ["memory"] * 3
    assert [one.trips for one in memory.places()] == [1, 1, 1]


@pytest.mark.parametrize("caution", [{"cut_off": 0.0}, {"always_ask": True}])
def test_a_cautious_robot_asks_however_sure_it_is(memory, caution):
    step = Ring(memory, "go to the hall", **caution).run()
    assert step.cause is Cause.WHICH_PLACE and [one.place for one in step.places] == [1]


def test_it_asks_once_which_place_and_the_answer_teaches(memory):
    ring = Ring(memory, "go to the bathroom")
    step = ring.run()
    assert step.cause is Cause.WHICH_PLACE and {one.place for one in step.places} == {2, 3}
    with pytest.raises(Refused) as refusal:
        ring.machine.choose_place(step.request_id, 9)
    assert refusal.value.code is Refusal.NO_SUCH_PLACE
    ring.machine.choose_place(step.request_id, 3, "Ada")
    ring.run()
    assert (ring.at, ring.machine.asks, [one.trips for one in memory.places()]) == (4, 1, [1, 1, 2])


def test_the_policy_drives_for_a_new_order_and_after_none_of_these(memory):
    assert Ring(memory, "go to the attic").run().cause is Cause.EVERY_STEP
    ring = Ring(memory, "go to the bathroom")
    ring.machine.decline_places(ring.run().request_id)
    step = ring.run()
    assert step.cause is Cause.EVERY_STEP and not step.places
    with pytest.raises(Refused, match="offers no places"):
        ring.machine.decline_places(step.request_id)


def test_a_shut_door_is_gone_round_and_with_no_way_left_it_asks(memory):
    ring = Ring(memory, "go to the hall")
    ring.shut = {(1, 2)}
    ring.run()
    assert [step.chosen.id for step in ring.machine.steps] == [*"105432", "stop"] and not ring.machine.asks
    ring = Ring(memory, "go to the hall")
    ring.shut = {(1, 2), (2, 3)}
    assert ring.run(200).cause is Cause.NO_KNOWN_WAY, "each door looks open from afar, and it must not try for ever"


def test_a_way_that_is_always_blocked_is_soon_asked_about(memory):
    ring = Ring(memory, "go to the hall")
    ring.run(2)
    for _ in range(3):
        moved(ring.machine, "blocked")
        ring.look()
    assert ring.machine.step.cause is Cause.NO_KNOWN_WAY


def test_a_building_that_no_longer_matches_is_neither_recalled_nor_learnt(memory):
    Ring(memory, "go to the hall").run()
    ring = Ring(memory, "go to the hall")
    ring.origin = Pose(3.0)
    step = ring.run()
    assert step.cause is Cause.EVERY_STEP and memory.mismatched
    ring.machine.answer(step.request_id, len(step.candidates) - 1)
    ring.run()
    assert [one.trips for one in memory.places()] == [1, 1, 1]
    assert Ring(memory, "go to the hall").run() is None and not memory.mismatched


def test_however_it_is_interrupted_it_stops_unasked_only_where_the_order_in_force_means(memory):
    memory.learn("3", "go to the study", Spot(RING[5], "5"), chosen=True)
    for seed in range(100):
        rng, ring, meant = random.Random(seed), Ring(memory, "go to the hall"), 2
        for _ in range(4):
            ring.run(rng.randrange(4))
            if ring.machine.ended or (ring.machine.step and ring.machine.step.chosen.stop):
                break
            ring.machine.pause()
            ring.run()
            ring.at = rng.randrange(6)
            if rng.random() < 0.4:
                text, meant = rng.choice([("the study", 5), ("the hall", 2)])
                ring.machine.instruct(text)
            ring.machine.resume()
        ring.run()
        assert (ring.at, ring.machine.ended.outcome, ring.machine.asks) == (meant, Outcome.STOPPED, 0)
