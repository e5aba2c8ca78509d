"""What a guarantee assumes is checked in the data, compared with the live run, or stated."""

import itertools
import warnings
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import betabinom, ttest_1samp

from askwise import AskwiseWarning, Calibration, Conditions, Gate, Rollouts, calibrate, evaluate
from askwise.conformal.differences import COMPARED
from askwise.conformal.evidence import proven_coverage
from askwise.conformal.wording import CONDITIONS
from journals import harder
from samples import in_memory, random_episodes

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
HELPED = {"driver": "assisted", "ask_rule": {"kind": "confidence", "doubt": 0.3}, "operator_error": 0.0}


def said(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AskwiseWarning)
        result = call(*arguments, **options)
    return result, {one.message.code: str(one.message) for one in caught}


def scoring(scores, **names):
    """One-step episodes with these unweighted THR scores."""
    logits = np.log(np.column_stack([1 - np.asarray(scores), scores]))
    return Rollouts.from_arrays(logits, np.zeros(len(logits), int), np.ones(len(logits), int), **names)


def driven(episodes=None, **conditions):
    return in_memory([one | {"conditions": conditions} for one in episodes or random_episodes(40, awkward=False)])


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.integers(0, 3))
def test_the_proven_level_is_the_least_weight_that_the_threshold_can_hold(sizes, above):
    weights = [Fraction(1, size * (len(sizes) + 1)) for size in sizes for _ in range(size)]
    above = min(above, len(weights) - 1)
    least = sum(weights) - max(map(sum, itertools.combinations(weights, above)))
    shared = Counter({str(route): size for route, size in enumerate(sizes) if size > 1})
    assert proven_coverage(shared, len(weights), len(weights) - above) == int(least * 1000) / 1000


def test_one_route_driven_a_hundred_times():
    """Scores are uniform, so a threshold is its own coverage."""
    rng, routes = np.random.default_rng(0), np.array([0] * 100 + [*range(1, 101)])
    names = {"route": [f"r{route}" for route in routes]}
    draws = [scoring(rng.random(101)[routes], **names) for _ in range(150)]
    made, cautions = said(calibrate, draws[0], weight="none")
    assert made.rank == 181 and made.guarantee.coverage == 0.803 and "at least 0.803" in made.guarantee.statement
    assert "r0 (100)" in cautions["shared_routes"] and "--unit route" in cautions["shared_routes"]
    equal, cautions = said(calibrate, draws[0], weight="none", unit="route")
    assert equal.guarantee.coverage == 0.9 and "shared_routes" not in cautions
    pooled, weighed = ([calibrate(one, weight="none", unit=u).threshold for one in draws] for u in ("episode", "route"))
    short = [
        ttest_1samp(*pair, alternative="less").pvalue < 0.001
        for pair in ((pooled, 0.9), (pooled, 0.803), (weighed, 0.9))
    ]
    assert short == [True, False, False]
    copies = scoring(rng.random(101)[routes], episode=names["route"])  # the same, told only by the episodes' names
    assert calibrate(copies).guarantee.coverage == 0.803


def test_an_older_files_sentence_is_worked_out_again():
    made = calibrate(in_memory(random_episodes(30, per_route=3)))
    content = made.model_dump(mode="json", exclude={"evidence"}) | {"version": 1}
    content["guarantee"] = {"kind": "episode_coverage", "statement": "With probability at least 0.9, ..."}
    gate = Gate(Calibration.parse(content, "old"))
    for stated in (gate.calibration.guarantee, gate.guarantee(Conditions())):
        assert "at least 0.848" in stated.statement  # k / (n + m) = 28 / 33


def taught(action=None, **notes):
    """Both actions are right, and the first is the more probable."""
    step = {"teacher": [0, 1]} | ({} if action is None else {"action": action})
    episodes = [{"steps": [step | {"logits": [2 + n / 9, 1, 0.5]}], **notes} for n in range(30)]
    made, cautions = said(calibrate, driven(episodes, driver="teacher"))
    return Gate(made).guarantee(Gate(made).conditions()), cautions


def test_arrival_needs_the_most_probable_right_action():
    checked, unlogged, strayed = (taught(action, metrics={"success": 1}) for action in (0, None, 1))
    assert checked[0].success == 0.9 and "do not record" not in checked[0].statement
    assert unlogged[0].kind == "assisted_success" and "took that action too" in unlogged[0].statement
    assert (strayed[0].kind, strayed[0].success) == ("partial_coverage", None)
    assert "30 of the 30" in strayed[1]["no_arrival"] and "most probable" in strayed[0].statement


@pytest.mark.parametrize(
    "notes", [{"metrics": {"success": 0}}, {"success": False}, {"outcome": "step_limit", "metrics": {"success": 1}}]
)
def test_arrival_is_not_promised_where_the_teacher_did_not_arrive(notes):
    left, cautions = taught(0, **notes)
    assert left.success is None and "arrives" not in left.statement and "did not arrive" in cautions["no_arrival"]
    assert "which the calibration episodes do not record" in taught(0)[0].statement


def test_runs_that_sampled_say_nothing_of_a_robot():
    episodes = [{"steps": [{"logits": [n, 0.5], "teacher": 0, "action": 1}]} for n in range(30)]
    made, cautions = said(calibrate, driven(episodes, driver="policy"))
    assert "29 episodes" in cautions["not_argmax"] and "policy alone" not in made.guarantee.statement
    assert Gate(made).guarantee(Gate(made).conditions()).kind == "none"


def test_an_evaluation_that_refutes_the_guarantee_says_so():
    rng = np.random.default_rng(0)
    made = calibrate(scoring(np.linspace(0.001, 0.9, 999)), weight="none")
    alike, unlucky, harder = (evaluate(made, scoring(rng.random(2000) * top)) for top in (0.9, 0.94, 0.96))
    # An honest calibration on 999 episodes does as badly as `unlucky` more often than once in a hundred.
    assert betabinom.sf(round(2000 * (1 - unlucky.episode_coverage)) - 1, 2000, 100, 900) > 0.01
    assert unlucky.short_by_luck and not unlucky.warnings and not harder.short_by_luck
    assert not alike.warnings and alike.guarantee == made.guarantee
    assert harder.intervals["episode_coverage"][1] < 0.9 and "refute the guarantee" in harder.warnings[0]
    assert harder.guarantee.coverage is None and harder.guarantee.statement.startswith("These episodes fall short")


def test_other_scenes_are_warned_of_unless_the_guarantee_is_for_new_ones():
    scores = np.linspace(0.01, 0.5, 60)
    homes, offices = (scoring(scores, scene=[f"{kind}{n % 20}" for n in range(60)]) for kind in ("home", "office"))
    result, cautions = said(evaluate, calibrate(homes), offices)
    assert "office0" in cautions["other_scenes"]
    assert result.guarantee.statement.startswith("The guarantee does not cover these buildings")
    assert "other_scenes" not in said(evaluate, calibrate(homes), homes)[1]
    assert "other_scenes" not in said(evaluate, calibrate(homes, unit="scene"), offices)[1]


THEN = {"action_space": "vln-ce", "turn_degrees": 15, "world": "habitat", "scenes": "homes", "look": "plain"}
THEN |= {"motion": "robot", "teacher": "shortest", "answers": "place", "pointing_range": 5, "stuck_asks": True}
THEN |= {"pacing_asks": 2, "steered": False, "provider": "cpu", "precision": "fp32"}
THEN |= {"control": "mapped", "looking": "turning", "clear_start": 0.5, "no_drops": False, "laser_is_enough": False}
THEN |= {"proposals": 8}
NOW = {"action_space": "graph", "turn_degrees": 30, "world": "gazebo", "scenes": "offices", "look": "varied"}
NOW |= {"motion": "ideal", "teacher": "reference", "answers": "step", "pointing_range": 3, "stuck_asks": False}
NOW |= {"pacing_asks": 0, "steered": True, "provider": "cuda", "precision": "fp16"}
NOW |= {"control": "unmapped", "looking": "stops", "clear_start": 1.0, "no_drops": True, "laser_is_enough": True}
NOW |= {"proposals": 32}


@pytest.mark.parametrize(("key", "cost"), COMPARED.items())
def test_each_condition_is_recorded_and_compared(tmp_path, key, cost):
    words = CONDITIONS[key]
    calibrate(driven(**HELPED, **THEN)).save(tmp_path / "made.json")
    gate = Gate.load(tmp_path / "made.json")
    assert gate.guarantee(Conditions(**THEN)) == gate.calibration.guarantee and gate.calibration.version == 3
    left = gate.guarantee(Conditions(**THEN | {key: NOW[key]}))
    assert left.kind == ("assisted_coverage" if cost == "remark" else "none")
    assert words(THEN[key]) in left.statement and words(NOW[key]) in left.statement


def test_every_condition_is_compared_somewhere():
    by_hand = {"driver", "tau", "max_steps", "policy", "ask_rule", "operator_error", "memory"}
    assert Conditions.model_fields.keys() - COMPARED.keys() == by_hand | {"success", "mask_value"}


@pytest.mark.parametrize("live", [{"motion": "robot"}, {"answers": "place"}, {"pacing_asks": 2}, {"steered": True}])
def test_a_key_that_a_file_leaves_out_means_what_version_1_did(live):
    assert Gate(calibrate(driven(**HELPED))).guarantee(Conditions(**live)).kind == "none"


def test_what_cannot_be_compared_is_stated():
    gate = Gate(calibrate(driven(driver="policy", world="habitat", motion="ideal")))
    statement = gate.guarantee(gate.conditions(15, policy="sha256:a")).statement
    assert all(words in statement for words in ("in the habitat world and with ideal motion", "step limit", "no model"))
    assert gate.guarantee(Conditions(), alarm="it drifted").statement == "No guarantee: it drifted."


def test_another_tau_voids_the_guarantee_aloud(tmp_path):
    calibrate(driven(**HELPED)).save(tmp_path / "helped.json")
    assert "void" in said(Gate.load, tmp_path / "helped.json", tau=1)[1]["guarantee_voided"]
    assert not said(Gate.load, tmp_path / "helped.json")[1] and not said(Gate, calibrate(driven(driver="policy")), 3)[1]


def test_a_threshold_that_asks_at_every_step_is_warned_of():
    rollouts = in_memory(harder(random_episodes(100, awkward=False), 5))  # sure, also when it is wrong
    made, cautions = said(calibrate, rollouts, score="raps")
    assert evaluate(made, rollouts).ask_rate == 1 and "RAPS" in cautions["asks_always"]
    made, cautions = said(calibrate, rollouts, 0.5, score="raps", raps_penalty=0.001)
    assert evaluate(made, rollouts).ask_rate < 0.99 and "asks_always" not in cautions
