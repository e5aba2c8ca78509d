import math
import time
from datetime import datetime, timezone

import numpy as np
import pytest

from askwise import Calibration, Gate, calibrate
from askwise.journal.entries import Ended, Executed, Labelled
from askwise.monitoring.recalibration import recalibrate
from journals import RULE, all_entries, harder, run_entries, write_journal
from samples import in_memory, random_episodes

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
FIELD = harder(random_episodes(60, seed=1, awkward=False), 0.8)


@pytest.fixture(scope="module")
def old():
    return calibrate(in_memory(random_episodes(50, awkward=False)), weight="none")


def score(episode):
    return max(1 - math.exp(s["logits"][s["teacher"]]) / sum(map(math.exp, s["logits"])) for s in episode["steps"])


def test_only_audits_count_and_the_rule_stays_frozen(askwise, tmp_path, old):
    old.save("old.json")
    write_journal(tmp_path / "journal", all_entries(FIELD[:39], audit=True) + all_entries(FIELD[39:], 39))
    result = askwise("recalibrate", "old.json", "journal", "-o", "new.json", "--json").json()
    assert result["threshold"] == pytest.approx(sorted(map(score, FIELD[:39]))[35])
    assert result["old"]["episode_coverage"] == pytest.approx(np.mean([score(e) <= old.threshold for e in FIELD[:39]]))
    assert (result["episodes"], result["unfinished"], result["guarantee"]["kind"]) == (39, 0, "assisted_coverage")
    new = Calibration.load("new.json")
    assert new.ask_rule.model_dump() == RULE and new.method == old.method
    shown = askwise("recalibrate", "old.json", "journal", "-o", "new.json").out
    assert f"{old.threshold:.3f}" in shown and f"{new.threshold:.3f}" in shown and "only the sets change" in shown
    askwise("recalibrate", "old.json", "journal", "-o", "old.json").refused("also read")


def test_audits_that_asked_at_every_step_give_success_at_tau_1(tmp_path, old):
    entries = all_entries(FIELD[:5], audit=True) + all_entries(FIELD[5:], 5, audit=True, ask_always=True)
    result = recalibrate(old, write_journal(tmp_path, entries))
    gate = Gate(result.calibration)
    assert (result.episodes, result.left_out, gate.tau) == (55, 5, 1)
    assert gate.guarantee(gate.conditions(15, None, None)).kind == "assisted_success"


def without(kind):
    return lambda entries: [entry for entry in entries if not isinstance(entry, kind)]


def ending(**changes):
    return lambda entries: [*entries[:-1], entries[-1].model_copy(update=changes)]


def relabelled(entries):
    wrong = int(not entries[2].executed)
    return [*entries, Labelled(run_id=entries[0].run_id, at=1, observation_id="seen-0", teacher=[wrong])]


@pytest.mark.parametrize(
    "always, change, infinite",
    [
        (False, ending(outcome="aborted"), False),
        (False, without(Labelled), True),
        (False, without(Ended), True),
        (False, without(Executed), True),
        (False, lambda entries: entries[:1], True),
        (False, ending(ask_always=True), True),
        (True, ending(outcome="step_limit"), False),
        (True, ending(outcome="cancelled"), True),
        (True, relabelled, True),
    ],
)
def test_no_audit_is_dropped_and_an_unfinished_one_scores_infinity(tmp_path, old, always, change, infinite):
    sure = FIELD[0] | {"steps": [{"logits": [5.0, 0.0], "teacher": 0}] * 2}
    first = change(run_entries(sure, audit=True, ask_always=always))
    result = recalibrate(old, write_journal(tmp_path, first + all_entries(FIELD[1:], 1, audit=True, ask_always=always)))
    assert (result.episodes, result.unfinished) == (60, infinite)
    assert result.calibration.sample.scores[0] == (math.inf if infinite else pytest.approx(score(sure)))


@pytest.mark.parametrize("recent", [False, True])
def test_an_audit_that_is_still_running_is_left_out_and_named(tmp_path, old, recent):
    began, others_began = (time.time() - 200, time.time() - 100) if recent else (99, 0)
    ended = all_entries(FIELD[1:10], int(others_began), audit=True)
    running = run_entries(FIELD[0], began, audit=True)[:-1]
    result = recalibrate(old, write_journal(tmp_path, ended + running))
    assert (result.episodes, result.unfinished) == (9, 0)
    assert result.calibration.threshold == pytest.approx(max(map(score, FIELD[1:10])))
    assert any(f"still running, and are left out: {FIELD[0]['episode']} " in w for w in result.calibration.warnings)


def test_a_label_that_no_action_is_right_names_its_episode(tmp_path, old):
    slip = Labelled(run_id=f"run-{FIELD[7]['episode']}", at=99, observation_id="seen-0", teacher=[])
    made = recalibrate(old, write_journal(tmp_path, [*all_entries(FIELD, audit=True), slip])).calibration
    assert f"count as misses: {FIELD[7]['episode']} " in made.warnings[0]


def test_with_too_many_unlabelled_audits_nothing_is_claimed(tmp_path, old):
    made = recalibrate(old, write_journal(tmp_path, all_entries(FIELD, audit=True, labelled=False))).calibration
    assert (made.threshold, made.guarantee.kind) == (math.inf, "none") and "await a label" in made.warnings[0]
    assert not any("teacher" in warning for warning in made.warnings)


def test_with_no_usable_label_the_command_fails_and_saves_nothing(askwise, tmp_path, old):
    sure = [{"episode": "e", "scene": "s", "route": "", "steps": [{"logits": [9.0, 0.0], "teacher": 0}]}]
    journal = write_journal(tmp_path / "journal", all_entries(sure, audit=True, labelled=False))
    old.save("old.json")
    askwise("recalibrate", "old.json", journal, "-o", "new.json").refused("Label them in the console")
    assert not (tmp_path / "new.json").exists()


def test_audits_can_be_narrowed_by_time_and_scene(askwise, tmp_path, old):
    journal = write_journal(tmp_path / "journal", all_entries(FIELD, audit=True))
    assert recalibrate(old, journal, since=datetime.fromtimestamp(20, timezone.utc), scene="s1").episodes == 10
    old.save("old.json")
    askwise("recalibrate", "old.json", journal, "-o", "n.json", "--since", "2001-01-01").refused("no audited episodes")
    askwise("recalibrate", "old.json", "typo", "-o", "n.json").refused("typo: cannot be read")
