"""A restart keeps an alarm, and the journal keeps the last word on a run's model and guarantee."""

import gzip

import pytest

from askwise import Conditions, Steering, calibrate
from askwise.journal.entries import Conditioned
from askwise.monitoring.alarms import record_alarm, recorded_alarm
from askwise.monitoring.live import LiveMonitor
from askwise.monitoring.recalibration import recalibrate
from askwise.rollouts.from_journal import read_field_episodes
from journals import all_entries, harder, run_entries, write_journal
from samples import in_memory, random_episodes

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")


@pytest.fixture(scope="module")
def made():
    return calibrate(in_memory(random_episodes(100, awkward=False)))


def drifting(made, count=30):
    return all_entries(harder(random_episodes(count, 1, awkward=False), 0.1), threshold=made.threshold)


def test_the_alarm_is_rebuilt_from_the_episodes_and_then_kept(made, tmp_path):
    entries = drifting(made)
    journal = write_journal(tmp_path / "journal", entries)
    restarted = LiveMonitor(made, journal=journal)
    assert restarted.monitor.alarm == recorded_alarm(journal, made) == "doubt"
    assert not any(map(restarted.add, entries)) and restarted.monitor.martingales["doubt"].count == 30
    (journal / "steps.jsonl").unlink()
    assert LiveMonitor(made, journal=journal).monitor.alarm == "doubt" and len(list(journal.glob("*.jsonl"))) == 1


def test_gzipping_a_journal_keeps_steering_and_the_alarm(made, tmp_path):
    steering = Steering(0.9, journal=tmp_path)
    for trip in "abc":
        steering.begin(trip)
        steering.end(trip, failed=True)
    steering.close()
    record_alarm(tmp_path, made, "score", "c")
    for file in list(tmp_path.glob("*.jsonl")):
        file.with_suffix(".jsonl.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    restarted = Steering(0.9, journal=tmp_path)
    assert restarted.status() == steering.status() and restarted.level == pytest.approx(-0.027)
    assert LiveMonitor(made, journal=tmp_path).monitor.alarm == "score"
    restarted.close()


def test_the_commands_state_nothing_after_a_recorded_alarm(askwise, made, tmp_path):
    made.save("made.json")
    journal = write_journal(
        tmp_path / "journal", all_entries(random_episodes(9, 1, awkward=False), threshold=made.threshold)
    )
    for command in ("evaluate", "monitor"):
        assert "drift monitor" not in askwise(command, "made.json", journal).out
    record_alarm(journal, made, "doubt", "an earlier run")
    for command in ("evaluate", "monitor"):
        assert "drift monitor" in askwise(command, "made.json", journal).out


def test_evidence_from_before_a_restart_still_counts(made, tmp_path):
    entries, unbroken = drifting(made), LiveMonitor(made)
    at = next(n for n, entry in enumerate(entries) if unbroken.add(entry) and unbroken.monitor.alarm)
    journal = write_journal(tmp_path / "journal", entries[:at])  # all but the end of the run that raises it
    restarted = LiveMonitor(made, journal=journal)
    assert restarted.monitor.alarm is None
    for entry in entries[: at + 1]:  # as the latched topics repeat them
        restarted.add(entry)
    assert restarted.monitor.alarm == recorded_alarm(journal, made) == "doubt"


def test_another_calibration_starts_afresh(made, tmp_path):
    journal = write_journal(tmp_path / "journal", drifting(made))
    assert LiveMonitor(made, journal=journal).monitor.alarm
    fresh = LiveMonitor(calibrate(in_memory(random_episodes(100, 2, awkward=False))), journal=journal).monitor
    assert fresh.alarm is None and fresh.martingales["doubt"].count == 0


def test_models_that_were_named_late_are_not_pooled(made, tmp_path):
    entries = []
    for at, episode in enumerate(random_episodes(40, 1, awkward=False)):
        started, *rest = run_entries(episode, at, audit=True, guarantee="It holds.")
        late = {"at": at + 0.5, "policy": "new" if at >= 25 else "old", "guarantee": "No guarantee."}
        where = Conditioned(run_id=started.run_id, at=at, conditions=Conditions(motion="robot", world="gazebo"))
        entries += [started.model_copy(update=late), started, where, *rest]
    journal = write_journal(tmp_path / "journal", entries)
    assert [(run.info.at, run.info.guarantee) for run in read_field_episodes(journal)[:1]] == [(0, "No guarantee.")]
    result = recalibrate(made, journal)
    conditions = result.calibration.guarantee.conditions
    assert (result.episodes, result.left_out) == (15, 25)
    assert (conditions.policy, conditions.motion, conditions.world) == ("new", "robot", "gazebo")
