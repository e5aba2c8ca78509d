"""`certify_loop`, on a loop whose true success can be computed."""

import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from scipy import stats

from askwise import AskwiseWarning, Conditions, Gate, InputError, certify_loop
from askwise.certification.families import family_rules, measure
from askwise.certification.loop_plays import LoopEpisode, LoopRoute, Player
from askwise.certification.loop_trees import LoopTrees
from askwise.certification.play_log import PlayLog
from askwise.certification.procedure import trial_gate
from askwise_robot.trip.steps import whereabouts
from askwise_sim import Oracle, WorldSpec
from askwise_sim.certification.trees import EpisodeTrees

QUIET = {"say": lambda _: None, "families": ["confidence"]}


def forks(episode, route, steps=2):
    """At each fork the best of two ways has a doubt that is uniform up to a half, and is wrong that often."""
    for doubt, luck in np.random.default_rng(route).random((steps, 2)) * (0.5, 1):
        decision, right = episode.decide(probs=[1 - doubt, doubt]), int(luck < doubt)
        action = right if decision.ask else decision.best
        episode.executed(action, decision.ask, teacher=right)
        if action != right:
            return False
    return True


def true_success(rule):
    return (1 - min(rule.doubt, 0.5) ** 2) ** 2


def test_the_certificate_is_true_and_the_same_loop_runs_deployed(tmp_path, capsys):
    with pytest.warns(AskwiseWarning, match="stop, position and ends, so the fitted rule is left out"):
        result = certify_loop(forks, range(400), conditions=Conditions(policy="forks-1", max_steps=2))
    assert set(result.sweeps) == {"set_size", "confidence"} and result.routes["certifying"] == 200
    said = capsys.readouterr()
    assert "Testing on 200 routes" in said.err and "plays of 400 episodes" in said.err and not said.out
    result.calibration.save(tmp_path / "certified.json")
    gate = Gate.load(tmp_path / "certified.json")
    assert gate.guarantee(gate.conditions(2, policy="forks-1")).kind == "certified_success"
    episodes = [gate.episode() for _ in range(1000)]
    assert 0.9 <= np.mean([forks(episode, 1000 + n) for n, episode in enumerate(episodes)]) < 1
    assert 0.5 < np.mean([sum(step.helped for step in episode.history) for episode in episodes]) < 1.6
    with pytest.raises(InputError, match="another model"):
        gate.guarantee(gate.conditions(2, policy="forks-2"))


def test_false_certificates_are_as_rare_as_delta():
    draws = [range(start, start + 60) for start in range(0, 720, 60)]
    made = [certify_loop(forks, routes, 0.75, 0.1, alpha=0.3, **QUIET).calibration for routes in draws]
    rates = [true_success(one.ask_rule) for one in made if one]
    assert len(rates) >= 10 and np.mean(rates) < 0.97
    assert stats.binomtest(sum(rate < 0.75 for rate in rates), len(made), 0.1, "greater").pvalue > 0.001


def test_replayed_trees_equal_forked_ones_with_the_fitted_rule_too(demo_policy):
    world, oracle = WorldSpec(houses=8, routes=1).open(), Oracle()

    def run(episode, route):
        trip, state = world.start(route), demo_policy.reset(route.instruction)
        for step in range(5):
            seen = trip.observe()
            logits, state, _ = demo_policy.infer(state, seen)
            stop, position, ends = whereabouts(seen.candidates, seen.odometry)
            decision, right = (
                episode.decide(logits, stop=stop, position=position, ends=ends),
                trip.teacher(seen.candidates),
            )
            answer = oracle.answer(route.id, step, right, decision.probabilities, decision.valid)
            action = answer if decision.ask else decision.best
            episode.executed(action, decision.ask, teacher=right)
            if action in stop:
                return bool(trip.metrics()["success"])
            trip.execute(seen.candidates[action], action)
        return False

    played = [LoopRoute(one.id, one.scene, one.route, one) for one in world.episodes]
    replayed, everything = LoopTrees(played, Player(run, PlayLog())), np.arange(8)
    forked = EpisodeTrees(world, demo_policy, world.episodes, max_steps=5)
    rules = [rule for family in ("confidence", "fitted") for rule in family_rules(family, forked, everything, 0.5)]
    points = measure(rules, replayed, everything)
    assert points == measure(rules, forked, everything) and len({point.asks for point in points}) > 5
    episodes = [LoopEpisode(trial_gate(rules[-30][0])) for _ in played]
    assert np.mean([*map(run, episodes, world.episodes)]) == points[-30].success
    assert np.mean([episode.asks for episode in episodes]) == points[-30].asks


def test_a_loop_that_never_repeats_itself_is_certified_too():
    fresh = iter(range(10**6))

    def run(episode, _):
        class Located:
            executed = episode.executed

            def decide(self, probs):
                return episode.decide(probs=probs, stop=[], position=(0, 0, 0), ends=np.eye(2, 3))

        return forks(Located(), next(fresh))

    result = certify_loop(run, range(60), 0.7, 0.2, alpha=0.3, families=["fitted"], say=lambda _: None)
    assert result.calibration.ask_rule.kind == "fitted" and not result.warnings


def test_episodes_of_one_route_count_once_and_too_few_certify_nothing():
    assert certify_loop(forks, [*range(20)] * 10, **QUIET).calibration is None
    result = certify_loop(forks, range(200), route_of=lambda n: n // 10, **QUIET)
    assert result.calibration is None and result.routes["certifying"] == 10 and result.verdict.routes_needed > 10


class Counted:
    """`forks`, which counts the plays that end, and is killed in the one after `dies_after` of them."""

    def __init__(self, dies_after=math.inf):
        self.ended, self.dies_after = [], dies_after

    def __call__(self, episode, route):
        if len(self.ended) >= self.dies_after:
            raise MemoryError
        self.ended.append(route)
        return forks(episode, route)


SMALL = {"success": 0.75, "delta": 0.1, "alpha": 0.3, "conditions": Conditions(policy="forks-1"), **QUIET}


def test_a_pool_or_batches_give_the_certificate_of_one_play_at_a_time():
    counted, sizes = Counted(), []
    alone = certify_loop(counted, range(100), **SMALL)
    assert alone.plays == len(counted.ended) and alone.plays_per_episode == alone.plays / 100

    def batch(episodes, routes):
        sizes.append(len(routes))
        return np.array([*map(forks, episodes, routes)])

    assert certify_loop(batch, range(100), batch_size=16, **SMALL) == alone
    assert max(sizes) == 16 and np.mean(sizes) > 8  # the rules' branches are gathered, and not played one by one
    with ThreadPoolExecutor(3) as threads, get_context("fork").Pool(2) as processes:
        assert certify_loop(batch, range(100), batch_size=7, pool=threads, **SMALL) == alone
        assert certify_loop(forks, range(100), pool=processes, **SMALL) == alone
    with pytest.raises(InputError, match="each of its 3 episodes arrived"):
        certify_loop(lambda *_: True, range(10), batch_size=8, **QUIET)
    with pytest.raises(InputError, match="pool must be"):
        certify_loop(forks, range(10), pool=4, **QUIET)


@pytest.mark.parametrize("workers", [0, 3])
def test_after_kills_it_goes_on_and_repeats_no_play(tmp_path, workers):
    whole, path, played = certify_loop(forks, range(100), **SMALL), tmp_path / "plays", 0
    with ThreadPoolExecutor(workers or 1) as threads:
        options = SMALL | {"checkpoint": path, "pool": threads if workers else None}
        for count in (20, 40, whole.plays - 75):  # while it fits, while it tests, and at the very end
            with pytest.raises(MemoryError):
                certify_loop(dying := Counted(count), range(100), **options)
            played += len(dying.ended)
            path.write_bytes(path.read_bytes() + b'{"key":"to')
        result = certify_loop(last := Counted(), range(100), **options)
    assert result.calibration == whole.calibration
    assert (result.resumed, result.plays) == (played, whole.plays) and len(last.ended) == whole.plays - played


def test_a_checkpoint_of_another_policy_or_other_routes_is_refused_and_kept(tmp_path):
    options = SMALL | {"checkpoint": (path := tmp_path / "plays")}
    certify_loop(forks, range(30), **options)
    kept = path.read_bytes()
    for routes, policy, cause in ((30, "forks-2", "in: policy"), (31, "forks-1", "in: routes"), (30, None, "a name")):
        with pytest.raises(InputError, match=cause):
            certify_loop(forks, range(routes), **options | {"conditions": Conditions(policy=policy)})
    assert path.read_bytes() == kept
    path.write_text("my notes")
    with pytest.raises(InputError, match="is not a checkpoint"):
        certify_loop(forks, range(30), **options)
    assert path.read_text() == "my notes"


def one_step(teacher=0, result=True, action=None):
    def run(episode, _):
        decision = episode.decide([1.0, 0.0, -math.inf])
        episode.executed(decision.best if action is None else action, decision.ask, teacher=teacher)
        return result

    return run


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (lambda *_: True, "never called episode.decide"),
        (lambda episode, _: bool(episode.decide([0, 1])), "executed after every decide"),
        (lambda episode, _: episode.executed(episode.decide([0, 1]).best), "as teacher="),
        (one_step(result=None), r"routes\[\d+\], step 1: run must return"),
        (one_step(result=2.7), "True or False, not 2.7"),
        (one_step(teacher=3), "among the 3 actions"),
        (one_step(teacher=[True, False, False]), "among the 3 actions"),
        (one_step(teacher=None), "at every step"),
        (one_step(action=2), "unmasked"),
    ],
)
def test_a_loops_slips_are_named(run, cause):
    with pytest.raises(InputError, match=cause):
        certify_loop(run, range(10), **QUIET)


def test_a_loop_that_follows_the_teacher_unasked_is_warned_of():
    with pytest.warns(AskwiseWarning, match="neither took the best action"):
        certify_loop(one_step(teacher=1, action=1), range(10), **QUIET)


def test_it_needs_no_simulator_and_no_model_runtime():
    code = "import sys, askwise; askwise.certify_loop; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in loaded and not {"torch", "onnxruntime", "askwise_sim", "askwise_policies"} & set(loaded)
