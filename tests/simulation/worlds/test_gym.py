import json
import runpy
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from scipy import stats

from askwise import AskwiseWarning, InputError, read_rollouts
from askwise_policies import Inference, Policy, PolicyServer
from askwise_sim import Driving, GymWorld, WorldSpec, run_episodes
from servers import running

LEVEL = "BabyAI-GoToRedBallNoDists-v0"


class Always(Policy):
    fingerprint = "always"

    def __init__(self, action=0):
        self.action, self.seen = action, []

    def reset(self, instruction):
        return None

    def infer(self, state, observation):
        self.seen.append(observation)
        return Inference(np.arange(len(observation.candidates)) == self.action)


class Counting(gymnasium.Env):
    """Actions 5 and 6, of which 6 three times arrives. It prints, and reuses its observation's memory."""

    action_space, observation_space = (
        gymnasium.spaces.Discrete(2, start=5),
        gymnasium.spaces.Box(0, 255, (2, 2, 3), "u1"),
    )

    def reset(self, seed=None, options=None):
        print("hello")
        self.picture = np.zeros((2, 2, 3), np.uint8)
        return self.picture, {"teacher": 6}

    def step(self, action):
        self.picture += 1
        done = action == 5 or self.picture.max() == 3
        return self.picture, 0.5, done, False, {"teacher": [6], "is_success": action == 6}


def test_actions_pictures_and_the_teacher_are_mapped(capsys):
    world, policy = GymWorld(Counting(), [0]), Always()
    (taught,), (alone,) = (run_episodes(world, policy, Driving(driver)) for driver in ("teacher", "policy"))
    assert taught.trajectory == [6, 6, 6] and taught.metrics == {"success": 1, "arrived": 1, "return": 1.5}
    assert alone.trajectory == [5] and not alone.metrics["arrived"] and alone.steps[0].teacher == [1]
    assert [(seen.rgb.max(), seen.views[0].features.sum(), seen.previous_index) for seen in policy.seen[:3]] == [
        (0, 0, -1), (1, 12, 1), (2, 24, 1),
    ]  # fmt: skip
    assert not capsys.readouterr().out


def test_a_fallen_pole_is_no_success_though_it_is_rewarded():
    def run(*success):
        with pytest.warns(AskwiseWarning, match="no info\\['teacher'\\]"):
            return list(run_episodes(GymWorld("CartPole-v1", range(3), *success), Always()))

    with pytest.raises(InputError, match="Say what counts as success"):
        run()
    env = gymnasium.make("CartPole-v1")
    for seed, one in enumerate(run("survival")):
        env.reset(seed=seed)
        falls = [env.step(0)[2] for _ in one.steps]
        assert falls.index(True) == len(one.steps) - 1 and not one.metrics["arrived"]


def test_babyai_from_the_command_line_with_its_bot_as_the_teacher(askwise):
    with running(PolicyServer(Always(), port=0)) as server:
        world = ("--gym", LEVEL, "--policy", server.url, "--max-steps", 20, "--json")
        taught = askwise("rollout", *world, "--seeds", 5, "--driver", "teacher", "-o", "r.jsonl").json()
        assert taught["arrival_rate"] == 1 and askwise("rollout", *world, "--seeds", 2).json()["arrival_rate"] < 1
        target = ("--success", 0.5, "--delta", 0.2, "--alpha", 0.5, "--families", "confidence", "-o", "c.json")
        assert askwise("certify", *world, "--seeds", 8, *target).json()["certified"]
        helped = askwise("rollout", *world, "--seeds", 3, "--calibration", "c.json").json()
        assert helped["arrival_rate"] == 1 and "No guarantee" not in helped["guarantee"]
        elsewhere = ("rollout", *world, "--gym", "BabyAI-GoToObjS4-v0", "--seeds", 1, "--calibration", "c.json")
        assert askwise(*elsewhere).json()["guarantee"].startswith("No guarantee")
    first = json.loads(Path("r.jsonl").read_text().splitlines()[0])
    assert first["instruction"] == "go to the red ball" and read_rollouts("r.jsonl").labelled.all()


def test_slips(askwise):
    askwise("rollout", "--gym", LEVEL).refused("--policy")
    for spec, cause in (
        (WorldSpec(gym="Pendulum-v1", seeds=1), "discrete actions"),
        (WorldSpec(gym="Nothing-v0", seeds=1), "cannot make Nothing-v0"),
        (WorldSpec(gym=LEVEL), "--seeds"),
        (WorldSpec(gym=LEVEL, seeds=1, houses=1), "choose one world"),
        (WorldSpec(houses=1, seeds=1), "needs --gym"),
        (WorldSpec(world="absent"), "no installed package"),
    ):
        with pytest.raises(InputError, match=cause):
            spec.open()


def test_another_package_registers_a_world(askwise, tmp_path, monkeypatch):
    (tmp_path / "few_houses.py").write_text(
        "from askwise_sim import WorldSpec\ndef make(split, count): return WorldSpec(int(count), split).open()"
    )
    (tmp_path / "few-1.dist-info").mkdir()
    (tmp_path / "few-1.dist-info" / "METADATA").write_text("Name: few\nVersion: 1\n")
    (tmp_path / "few-1.dist-info" / "entry_points.txt").write_text("[askwise.worlds]\nfew = few_houses:make\n")
    monkeypatch.syspath_prepend(tmp_path)
    run = ("rollout", "--split", "mine", "--json")
    assert askwise(*run, "--world", "few", "--world-option", "count=1").json() == askwise(*run, "--houses", 1).json()
    askwise(*run, "--world", "few").refused("failed to open", "count")
    askwise(*run, "--world", "few", "--world-option", "count").refused("KEY=VALUE")
    del sys.modules["few_houses"]


def test_the_shipped_worlds_are_registered_as_a_plug_in_is(askwise):
    named = ("rollout", "--split", "mine", "--json", "--world", "houses", "--world-option")
    assert askwise(*named, "houses=1").json() == askwise("rollout", "--split", "mine", "--json", "--houses", 1).json()
    askwise(*named, "houses=few").refused("option houses", "integer")
    askwise(*named, "house=1").refused("no option 'house'", "houses, split")
    askwise("rollout", "--world", "absent").refused("graph, gym, habitat, houses")


def test_the_flags_are_grouped_by_world(askwise):
    sections = {part.partition(":")[0]: part for part in askwise("rollout", "--help").out.split("\n\n")}
    for heading, flag in (("Generated houses", "--routes"), ("Gymnasium", "--seeds"), ("Options", "--calibration")):
        assert [name for name, part in sections.items() if f"  {flag} " in part] == [heading]


@pytest.mark.full
def test_the_babyai_certificate_holds_on_a_thousand_fresh_seeds():
    result = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "babyai.py"))["main"]()
    assert result["success_alone"] < 0.95 <= result["success_with_help"]
    assert result["asks_per_episode"] < result["steps_per_episode"] / 2
    assert stats.binomtest(round(1000 * result["episode_coverage"]), 1000, 0.85, "less").pvalue > 0.001


def test_a_bot_that_plans_for_ever_costs_its_episode_the_labels():
    """On the third of these seeds, a plan of its first few steps never ends."""
    with pytest.warns(AskwiseWarning, match="plans for ever"):
        world = WorldSpec(gym="BabyAI-UnlockToUnlock-v0", seeds=3).open()
        runs = list(run_episodes(world, Always(), Driving("teacher", max_steps=4)))
    labelled = [all(step.teacher for step in run.steps) for run in runs]
    assert labelled == [True, True, False]
