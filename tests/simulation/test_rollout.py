from dataclasses import replace

import pytest

from askwise import Gate, InputError, calibrate, evaluate
from askwise_policies import Inference, Policy
from askwise_sim import Driving, GraphWorld, Oracle, WorldSpec, as_rollouts, run_episodes


def successes(runs):
    return sum(run.metrics["success"] for run in runs)


def test_batching_changes_no_decision(test_houses, demo_policy, demo_calibration):
    driving = Driving("assisted", Gate.load(demo_calibration), Oracle(0.3, seed=1))
    single, batched = (
        [
            [(s.decision.actions, s.action) for s in run.steps]
            for run in run_episodes(test_houses, demo_policy, driving, batch_size=size)
        ]
        for size in (1, 7)
    )
    assert single == batched


def test_the_demo_policy_reads_its_instructions_and_help_helps(test_houses, demo_policy, demo_calibration):
    episodes = test_houses.episodes
    shuffled = [replace(episode, instruction=episodes[i - 1].instruction) for i, episode in enumerate(episodes)]
    assert not {episode.scene for episode in episodes} & demo_policy.training_scenes
    deaf = successes(run_episodes(GraphWorld(shuffled, test_houses.buildings, test_houses.captions), demo_policy))
    alone = successes(run_episodes(test_houses, demo_policy))
    gate = Gate.load(demo_calibration)
    helped = successes(run_episodes(test_houses, demo_policy, Driving("assisted", gate)))
    misled = successes(run_episodes(test_houses, demo_policy, Driving("assisted", gate, Oracle(1.0))))
    assert deaf + 8 < alone < helped and misled < alone


def test_a_covered_teacher_driven_episode_arrives_at_tau_1(demo_policy):
    """The argument behind the assisted_success guarantee, episode by episode."""
    world, teaching = WorldSpec(houses=20, split="knowno").open(), Driving("teacher")
    taught, conditions = list(run_episodes(world, demo_policy, teaching)), teaching.conditions(world, demo_policy)
    assert all(run.metrics["spl"] == pytest.approx(1) and not run.asks for run in taught)
    calibration = calibrate(as_rollouts(taught[:50], conditions), 0.3)
    helped = run_episodes(world, demo_policy, Driving("assisted", Gate(calibration)), world.episodes[50:])
    covered = [evaluate(calibration, as_rollouts([run], conditions)).episode_coverage for run in taught[50:]]
    assert 20 < sum(covered) < 50
    for is_covered, teacher_run, run in zip(covered, taught[50:], helped, strict=True):
        assert not is_covered or run.trajectory == teacher_run.trajectory


class Fixed(Policy):
    def __init__(self, logits):
        self.logits = logits

    def reset(self, instruction):
        return None

    def infer(self, state, observation):
        return Inference(self.logits(len(observation.candidates)))


def test_the_step_limit(test_houses):
    run = next(run_episodes(test_houses, Fixed(lambda count: [0] * count), Driving(max_steps=4)))
    assert (len(run.steps), len(run.trajectory), run.outcome.name) == (4, 5, "STEP_LIMIT")


@pytest.mark.parametrize(
    ("logits", "message"), [(lambda n: [float("nan")] * n, "NaN"), (lambda n: [0] * (n + 1), "logits for")]
)
def test_a_broken_policy_stops_the_run(test_houses, logits, message):
    with pytest.raises(InputError, match=f"episode home-test-0-0_0, step 0.*{message}"):
        list(run_episodes(test_houses, Fixed(logits)))
