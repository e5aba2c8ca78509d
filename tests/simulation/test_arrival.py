"""A guarantee of success counts only episodes that end by STOP, and a run is held against it."""

from pathlib import Path

import pytest

from askwise import Calibration, Gate, calibrate
from askwise.conformal.asking.rules import ConfidenceRule
from askwise_policies import STOP, Candidate, Inference, Observation, Policy, Pose
from askwise_sim import Driving, Episode, Trip, World, as_rollouts, certify, run_episodes

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")


class AtTheGoal(World, Trip):
    """Wherever the agent goes, it is near the goal. The right action is STOP."""

    action_space, max_steps = "pacing", 3
    episodes = tuple(Episode(str(n), "hall", str(n), "Stop.") for n in range(80))

    def start(self, episode):
        return self

    def observe(self):
        return Observation((Candidate("on", "onward", (Pose(0.1),)), STOP))

    def teacher(self, candidates):
        return [1]

    def execute(self, candidate, index): ...

    def metrics(self):
        return {"success": 1.0}

    def trajectory(self):
        return []


class NeverStops(Policy):
    def reset(self, instruction): ...

    def infer(self, state, observation):
        return Inference([0.0, -5.0])


def test_a_policy_that_never_stops_is_certified_only_with_the_help_that_stops_it():
    world, policy = AtTheGoal(), NeverStops()
    alone = next(run_episodes(world, policy)).metrics
    assert (alone["success"], alone["arrived"]) == (1, 0)  # R2R's own rule needs no STOP
    made = certify(world, policy, families=["confidence"]).calibration
    assert made.certificate.asks_per_episode == 1 and "ends with STOP near the goal" in made.guarantee.statement
    assert all(run.outcome.name == "STOPPED" for run in run_episodes(world, policy, Driving("assisted", Gate(made))))


def test_a_teacher_that_runs_out_of_steps_promises_no_arrival(demo_policy, test_houses):
    def promised(max_steps):
        driving = Driving("teacher", max_steps=max_steps)
        runs = list(run_episodes(test_houses, demo_policy, driving))
        gate = Gate(calibrate(as_rollouts(runs, driving.conditions(test_houses, demo_policy))))
        return gate.guarantee(gate.conditions(max_steps)).success

    assert (promised(15), promised(5)) == (0.9, None)


def test_rollout_warns_of_other_scenes_and_of_a_refuted_certificate(askwise, demo_policy):
    made = Calibration.load(Path(__file__).parents[1] / "compatibility/version_2/calibration_certified.json")
    run = ("rollout", "--houses", 12, "--routes", 1, "--answers", "place", "--calibration", "made.json", "--json")
    never = ConfidenceRule(doubt=None)
    conditions = made.guarantee.conditions.model_copy(
        update={"ask_rule": never.model_dump(mode="json"), "max_steps": 2, "policy": demo_policy.fingerprint}
    )
    guarantee = made.guarantee.model_copy(update={"conditions": conditions})
    made.model_copy(update={"ask_rule": never, "guarantee": guarantee}).save("made.json")  # a false certificate
    short, offices = askwise(*run, "--max-steps", 2), askwise(*run, "--max-steps", 2, "--style", "office")
    assert "refute the guarantee" in short.err and short.json()["guarantee"].startswith("These episodes fall short")
    assert "in generated homes, but here it runs in generated offices" in offices.err
    assert offices.json()["guarantee"].startswith("No guarantee")
