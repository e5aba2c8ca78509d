import math

import numpy as np
import pytest
from scipy import integrate, stats

from askwise import calibrate, read_rollouts
from askwise.journal.entries import Labelled
from askwise.monitoring.drift import monitor
from askwise.monitoring.live import LiveMonitor
from askwise.monitoring.martingale import EITHER_WAY, Martingale
from journals import all_entries, harder, run_entries, write_journal
from samples import in_memory, random_episodes, write_lines

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
REFERENCE, LIVE = random_episodes(200, awkward=False), random_episodes(120, seed=1, awkward=False)


@pytest.fixture
def calibration(tmp_path):
    made = calibrate(read_rollouts(write_journal(tmp_path / "reference", all_entries(REFERENCE, audit=True))))
    made.save(tmp_path / "c.json")
    return made


def test_the_capital_is_the_mixture_over_change_points_and_bets():
    rng = np.random.default_rng(0)
    martingale = Martingale(rng.normal(size=20), EITHER_WAY, rng)
    p = [martingale.add(value) for value in rng.normal(1, size=30)]
    expected = 200 / 230
    for rate in EITHER_WAY:
        area = integrate.quad(lambda x, rate=rate: math.exp(-rate * x), 0, 1)[0]
        for change in range(30):
            prior = (200 / (200 + change) - 200 / (201 + change)) / len(EITHER_WAY)
            expected += prior * math.prod(math.exp(-rate * value) / area for value in p[change:])
    assert martingale.log10 == pytest.approx(math.log10(expected))


@pytest.mark.parametrize("values", [[0.0, 0.5, math.inf], np.arange(1000.0)], ids=["ties", "spread"])
def test_false_alarms_keep_their_bound_even_with_a_tiny_reference(values):
    """Ranking against the reference alone, or breaking ties one way, fails here."""
    rng, alarms, p = np.random.default_rng(0), 0, []
    for _ in range(200):
        martingale, peak = Martingale(rng.choice(values, 3), EITHER_WAY, rng), 0.0
        for value in rng.choice(values, 100).tolist():
            p.append(martingale.add(value))
            peak = max(peak, martingale.log10)
        alarms += peak >= math.log10(20)
    assert stats.binomtest(alarms, 200, 0.05, alternative="greater").pvalue > 0.001
    assert stats.kstest(p, "uniform").pvalue > 0.001


def test_the_command_alarms_after_a_shift_without_any_label(askwise, tmp_path, calibration):
    def unlabelled(episodes):
        return [episode | {"steps": [{"logits": step["logits"]} for step in episode["steps"]]} for episode in episodes]

    quiet = askwise("monitor", "c.json", write_lines(tmp_path / "same.jsonl", LIVE), "--json").json()
    assert quiet["alarm_at"] is None and quiet["counted"] == {"doubt": 120, "score": 120} and not quiet["warnings"]
    assert not askwise("monitor", "c.json", "same.jsonl").err
    assert quiet["log10_limit"] == pytest.approx(math.log10(200))
    write_lines(tmp_path / "shift.jsonl", unlabelled(LIVE[:60] + harder(LIVE[60:])))
    result = askwise("monitor", "c.json", "shift.jsonl", "--json").json()
    assert 60 < result["alarm_at"] < 90 and result["statistic"] == "doubt" and result["counted"]["score"] == 0
    assert f"Alarm at episode {result['alarm_at']} " in askwise("monitor", "c.json", "shift.jsonl").out
    askwise("monitor", "c.json", "shift.jsonl", "--false-alarm", 1).refused("between 0 and 1")


def wrong(episodes):
    """As sure as before, and wrong."""
    return [
        episode | {"steps": [step | {"teacher": int(np.argmin(step["logits"]))} for step in episode["steps"]]}
        for episode in episodes
    ]


def test_labels_reveal_a_policy_that_is_sure_and_wrong(calibration):
    assert monitor(calibration, in_memory(wrong(LIVE))).statistic == "score"


def test_a_route_counts_once_and_not_if_it_is_in_the_reference(calibration):
    result = monitor(calibration, in_memory(harder(REFERENCE) + harder(LIVE[:1]) * 100))
    assert result.alarm_at is None and result.counted["doubt"] == 1 and "299 of 300" in result.warnings[0]


def test_of_a_journal_only_audits_give_scores_and_only_in_their_order(tmp_path, calibration):
    sure = LIVE[60] | {"steps": [{"logits": [5.0, 0.0], "teacher": 0}]}
    entries = all_entries(LIVE[:50]) + all_entries(LIVE[50:60], 50, audit=True)
    entries += run_entries(sure, 60, audit=True, labelled=False) + all_entries(LIVE[61:], 61, audit=True)
    result = monitor(calibration, read_rollouts(write_journal(tmp_path / "live", entries)))
    assert result.counted == {"doubt": 120, "score": 10} and not result.warnings


@pytest.mark.parametrize(
    "info, words",
    [
        ({"ask_always": True}, "driven with help, and these episodes by the teacher"),
        ({"ask_rule": {"kind": "confidence", "doubt": 0.1}}, "another ask rule"),
        ({"max_steps": 30}, "another step limit"),
    ],
)
def test_another_way_of_driving_is_warned_of(askwise, tmp_path, calibration, info, words):
    finished = askwise("monitor", "c.json", write_journal(tmp_path / "live", all_entries(LIVE[:3], **info)))
    assert finished.code == 0 and words in finished.err and "bound does not hold" in finished.err


def test_live_it_alarms_where_it_does_offline_and_a_new_calibration_clears_it(tmp_path, calibration):
    live, shifted = LiveMonitor(calibration), harder(LIVE)
    info = {"calibration": str(tmp_path / "c.json"), "threshold": calibration.threshold}
    alarms = []
    for at, episode in enumerate(shifted):
        for entry in run_entries(episode, at, **info)[::-1] * 2:
            live.add(entry)
        alarms.append(live.monitor.alarm)
    offline = monitor(calibration, read_rollouts(write_journal(tmp_path / "live", all_entries(shifted))))
    assert alarms.index("doubt") == offline.alarm_at and live.monitor.martingales["doubt"].count == 120

    new, later = calibrate(in_memory(shifted)), random_episodes(3, seed=2, awkward=False)
    info = {"calibration": str(tmp_path / "new.json"), "threshold": new.threshold}
    live.add(run_entries(later[0], **info)[0])
    assert live.monitor.alarm and "new.json: cannot be read" in live.warning
    new.save(tmp_path / "new.json")
    for entry in run_entries(later[1], ask_always=True, **info) + run_entries(later[2], **info):
        live.add(entry)
    assert not live.monitor.alarm and live.monitor.martingales["doubt"].count == 1


def test_live_labels_count_when_they_come(calibration):
    live, entries = LiveMonitor(calibration), all_entries(wrong(LIVE), audit=True, threshold=calibration.threshold)
    for entry in entries:
        if not isinstance(entry, Labelled):
            live.add(entry)
    assert not live.monitor.alarm
    for entry in entries[::-1]:
        if isinstance(entry, Labelled):
            live.add_label(entry)
    assert live.monitor.alarm == "score" and live.monitor.martingales["score"].count == 120
