"""`span="helped"`: each episode counts up to and including the policy's first wrong step."""

import math

import numpy as np
import pytest

from askwise import Conditions, Gate, InputError, calibrate, evaluate
from askwise.monitoring.drift import DriftMonitor
from askwise.monitoring.recalibration import recalibrate
from askwise_sim import Driving, WorldSpec, as_rollouts, run_episodes
from journals import all_entries, harder, write_journal
from samples import in_memory, random_episodes, write_lines

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")


def cut_by_hand(episodes):
    for episode in episodes:
        steps = []
        for step in episode["steps"]:
            steps.append(step)
            best = np.argmax([-math.inf if logit is None else logit for logit in step["logits"]])
            if step["teacher"] is not None and best not in np.ravel(step["teacher"]):
                break
        yield episode | {"steps": steps}


@pytest.mark.parametrize("options", [{}, {"score": "aps", "weight": "auto"}, {"unit": "step"}])
def test_it_is_the_papers_calibration_of_episodes_that_were_cut_by_hand(options):
    episodes, others = random_episodes(200), random_episodes(100, 1)
    made = calibrate(in_memory(episodes), span="helped", **options)
    expected = calibrate(in_memory([*cut_by_hand(episodes)]), **options)
    assert (made.threshold, made.sample.scores) == (expected.threshold, expected.sample.scores)
    whole, cut = in_memory(others), in_memory([*cut_by_hand(others)])
    measured = evaluate(made, whole)
    assert measured.episode_coverage == evaluate(expected, cut).episode_coverage
    assert measured.steps == len(whole.valid) > len(cut.valid)  # sets and asks are of every step
    assert DriftMonitor(made).scores(whole).tolist() == DriftMonitor(expected).scores(cut).tolist()


@pytest.mark.parametrize("then", ["policy", "teacher"])
@pytest.mark.parametrize("now", ["policy", "teacher", "assisted"])
def test_it_never_states_more_than_its_span(then, now):
    episodes = [one | {"conditions": {"driver": then}} for one in random_episodes(50, awkward=False)]
    gate = Gate(calibrate(in_memory(episodes), span="helped"))
    stated = gate.guarantee(gate.conditions() if now == "assisted" else Conditions(driver=now))
    assert (stated.kind, stated.coverage, stated.success) == ("partial_coverage", 0.9, None)
    assert "up to and including the policy's first wrong step" in stated.statement


def test_help_changes_neither_statistic_of_the_monitor_and_the_robot_asks_less(demo_policy):
    world = WorldSpec(houses=6).open()

    def run(driving):
        return as_rollouts(list(run_episodes(world, demo_policy, driving)), driving.conditions(world, demo_policy))

    alone = run(Driving())
    made = calibrate(alone, span="helped")
    helped, watch = run(Driving("assisted", Gate(made))), DriftMonitor(made)
    assert helped.lengths.tolist() != alone.lengths.tolist() and not watch.mismatch(helped.conditions)
    assert watch.scores(helped) == pytest.approx(made.sample.scores, abs=1e-5)
    assert made.doubts(helped) == pytest.approx(made.sample.doubts, abs=1e-5)
    assert helped.asks.mean() < run(Driving("assisted", Gate(calibrate(alone)))).asks.mean()


def test_recalibrating_keeps_the_span_pools_every_way_of_asking_and_moves_the_asks(tmp_path):
    old = calibrate(in_memory(random_episodes(50, awkward=False)), span="helped", tau=2)
    field = harder(random_episodes(60, 1, awkward=False), 0.8)
    unlabelled = field[0] | {"steps": [{"logits": [5.0, 0.0], "teacher": 0}, {"logits": [0.1, 0.0], "teacher": 1}] * 2}
    entries = all_entries([unlabelled], audit=True, labelled=False) + all_entries(field[1:30], 1, audit=True)
    entries += all_entries(field[30:], 30, audit=True, ask_always=True)
    result = recalibrate(old, write_journal(tmp_path, entries))
    new, expected = result.calibration, calibrate(in_memory([*cut_by_hand(field[1:])]))
    assert (result.episodes, result.unfinished, new.span, new.ask_rule) == (60, 1, "helped", old.ask_rule)
    assert new.sample.scores == pytest.approx((math.inf, *expected.sample.scores))
    gate = Gate(new)
    assert gate.driving_rule().threshold == new.threshold != old.threshold
    assert gate.guarantee(gate.conditions()).coverage == 0.9


def test_the_commands(askwise, tmp_path):
    write_lines(tmp_path / "r.jsonl", random_episodes(40))
    assert askwise("calibrate", "r.jsonl", "--span", "helped", "-o", "c.json", "--json").json()["span"] == "helped"
    assert "episode coverage, through the first wrong step" in askwise("evaluate", "c.json", "r.jsonl").out
    with pytest.raises(InputError, match="span must be"):
        calibrate("r.jsonl", span="first")
