"""A policy that is sure of itself, and spins or paces."""

import math
from pathlib import Path

import numpy as np
import pytest

from askwise import Gate, calibrate
from askwise.conformal.asking.rules import ConfidenceRule
from askwise.conformal.calibration import uncalibrated
from askwise_policies import Inference, Observation, Policy, Pose, chunk
from askwise_policies.geometry import compose
from askwise_robot.trip.pacing import default_pacing
from askwise_sim import Driving, Episode, Trip, World, certify, run_episodes
from samples import in_memory, with_teacher_probabilities
from trips import begun, decide, look_again, moved

ACTIONS = tuple(map(chunk, ("stop", "forward 25 cm", "left 15 degrees", "left 180 degrees")))
STOP, FORWARD, LEFT, ABOUT = range(4)


class Lane(World):
    """The goal lies a metre ahead."""

    action_space, max_steps = "vln-ce", 40
    episodes = tuple(Episode(str(n), "lane", str(n), "Go ahead.") for n in range(8))

    def start(self, episode):
        return LaneTrip()


class LaneTrip(Trip):
    pose = Pose()

    def observe(self):
        return Observation(ACTIONS, odometry=self.pose)

    def teacher(self, candidates):
        return [STOP if self.pose.x > 0.9 else FORWARD if math.cos(self.pose.yaw) > 0.99 else LEFT]

    def execute(self, candidate, index):
        self.pose = compose(self.pose, candidate.path[-1])

    def metrics(self):
        return {"success": float(self.pose.x > 0.9)}

    def trajectory(self):
        return []


class Spinner(Policy):
    """It spins at the start for ever, and knows its way from anywhere else."""

    def reset(self, instruction):
        return None

    def infer(self, state, observation):
        x = observation.odometry.x
        return Inference(30.0 * (np.arange(4) == (LEFT if x < 0.1 else FORWARD if x < 0.9 else STOP)))


@pytest.fixture(scope="module")
def gate():
    return Gate(calibrate(in_memory(with_teacher_probabilities([0.9] * 30))))


def one_run(gate, **more):
    return next(run_episodes(Lane(), Spinner(), Driving("assisted", gate, **more), Lane.episodes[:1]))


def test_after_a_full_turn_it_asks_and_goes_on(gate):
    run = one_run(gate)
    assert [n for n, step in enumerate(run.steps) if step.asked] == [24] and run.metrics["arrived"]
    assert run.steps[24].decision.reason == "pacing: the last 24 steps reached no new place"
    assert [n for n, step in enumerate(one_run(gate, pacing=20).steps) if step.asked] == [20, 21, 22, 23, 24]
    assert Driving("assisted", gate).conditions(Lane(), Spinner()).pacing_asks == 24


def test_it_does_not_depend_on_the_age_of_a_file(gate):
    old = Gate.load(Path(__file__).parents[1] / "compatibility/version_1/calibration_set_size.json")
    assert one_run(old).asks == 1 and one_run(gate, pacing=0).asks == one_run(old, pacing=0).asks == 0


def test_it_is_on_after_a_cold_start():
    assert default_pacing("vln-ce", uncalibrated(ConfidenceRule(doubt=0.5), "on_trial")) == 24


def test_a_certificate_counts_those_asks_and_needs_them():
    result = certify(Lane(), Spinner(), 0.5, 0.2, alpha=0.5, families=["confidence"], pacing=22)
    assert result.calibration.certificate.asks_per_episode == result.sweeps["confidence"][-1].asks == 3
    gate = Gate(result.calibration)
    kept, dropped = (Driving("assisted", gate, pacing=n).conditions(Lane(), Spinner()) for n in (None, 0))
    assert (
        gate.guarantee(kept).kind == "certified_success" and "without pacing asks" in gate.guarantee(dropped).statement
    )


def asked_at(actions, look_twice=False):
    machine, trip, asked = begun(max_steps=99, pacing=4), LaneTrip(), []
    for number, action in enumerate(actions):
        inference = Inference(np.eye(4)[action])
        if look_twice:
            decide(machine, trip.observe(), inference)
            look_again(machine)
        if (step := decide(machine, trip.observe(), inference)).decision.ask:
            asked.append(number)
            machine.answer(step.request_id, action)
        moved(machine)
        if action != STOP:
            trip.execute(ACTIONS[action], action)
    return asked


def test_going_to_and_fro_asks_and_progress_or_stopping_does_not():
    to_and_fro = [FORWARD, FORWARD, ABOUT] * 3
    assert asked_at(to_and_fro) == asked_at(to_and_fro, look_twice=True) == [6]
    assert asked_at([LEFT, LEFT, LEFT, FORWARD] * 4) == asked_at([LEFT] * 4 + [STOP]) == []
