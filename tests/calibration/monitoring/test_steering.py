import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from askwise import Calibration, Gate, InputError, Steering
from askwise.conformal.asking.rules import ConfidenceRule
from askwise.conformal.certificate import Rung
from askwise.monitoring.steering.account import most_failures
from askwise.monitoring.steering.beyond_help import log_evidence
from journals import all_entries, write_journal
from samples import random_episodes

EPISODES = random_episodes(30, awkward=False)


def trips(steering, outcomes, verdicts=True):
    """Each outcome is whether the trip arrives, or a function of its gate that says so."""
    for number, outcome in enumerate(outcomes, steering.status().trips):
        gate = steering.begin(str(number))
        if steering.end(str(number), asks=2) and verdicts:
            steering.verdict(str(number), outcome(gate) if callable(outcome) else outcome)
    return steering.status()


def codes(status):
    return [warning.code for warning in status.warnings]


FATES = st.sampled_from(["arrives", "arrives", "goes wrong", "gives up"])


@given(
    st.lists(st.tuples(FATES, st.sampled_from([0, 0, 3, 1000]), st.integers(1, 40)), max_size=12), st.floats(0.05, 0.99)
)
def test_the_bound_holds_for_any_outcomes_however_late_the_verdicts(stretches, target):
    steering, due, failures = Steering(target), {}, 0
    fates = [(fate, delay) for fate, delay, length in stretches for _ in range(length)]
    for number, (fate, delay) in enumerate(fates):
        steering.begin(str(number))
        if steering.end(str(number), failed=fate == "gives up"):
            due.setdefault(number + delay, []).append((str(number), fate == "arrives"))
        for verdict in due.pop(number, ()):
            steering.verdict(*verdict)
        failures += fate != "arrives"
        assert failures <= (1 - target) * (number + 1) - steering.credit / steering.step + 1e-6
    status, arrived = steering.status(), len(fates) - failures
    assert status.missing == sum(map(len, due.values()))
    assert round(status.success_bound * len(fates)) == arrived - sum(a for late in due.values() for _, a in late)


@given(st.lists(st.booleans(), min_size=1, max_size=300))
def test_no_building_can_hold_it_far_from_the_target_if_help_works(hostile):
    """Here a trip fails whenever the sequence says so, unless the robot asks at every step."""
    status = trips(Steering(0.9), [lambda gate, bad=bad: gate.rule.doubt == 0 or not bad for bad in hostile])
    assert (1 - status.success) * status.trips <= 0.1 * status.trips + 1


@pytest.mark.parametrize("share", [0.1, 0.3, 0.8])
def test_the_bound_from_sampled_verdicts_holds_at_all_times_at_once(share):
    """Exactly: the chance that it is ever passed, as failures come one by one, each seen with probability `share`."""
    bounds = np.array([most_failures(seen, share) for seen in range(401)])
    alive = np.eye(1, 401)[0]
    for failures in range(1, 401):
        alive = ((1 - share) * alive + share * np.roll(alive, 1)) * (bounds >= failures)
    assert 0.005 < 1 - alive.sum() <= 0.05
    assert bounds[200] < 1.3 * 200 / share


def test_sampled_verdicts_steer_too_and_the_estimate_is_not_passed_off_as_the_bound():
    rng, truth = random.Random(0), []
    steering = Steering(0.9, verdict_share=0.3, seed=0)
    for number in map(str, range(4000)):
        truth.append(rng.random() > steering.begin(number).rule.doubt)
        wanted = steering.end(number)
        assert steering.verdict(number, truth[-1] or not wanted) == wanted  # only good news is volunteered
    status = steering.status()
    assert np.mean(truth) == pytest.approx(0.9, abs=0.02) == status.success
    assert 0.85 < status.success_bound < min(status.success, np.mean(truth))
    assert "confidence 0.95" in status.statement and "not the chance that the next" in status.statement
    assert len(status.curve_trips) == 200 and status.curve_success[-1] == status.success
    drawn = Steering(0.9, verdict_share=0.3, seed=1)
    assert binomtest(trips(drawn, [True] * 500, verdicts=False).missing, 500, 0.3).pvalue > 0.001


def test_a_cold_start_asks_at_every_step_and_earns_its_independence():
    steering = Steering(0.9)
    assert steering.gate.episode().decide([30.0, 0.0]).ask and steering.status().ask_always
    assert "sets carry no guarantee: no labels" in steering.guarantee().statement
    trips(steering, [True] * 50)
    assert [steering.gate.episode().decide(logits).ask for logits in ([9.0, 0.0], [0.1, 0.0])] == [False, True]
    assert steering.gate.episode().decide([9.0, None, 0.0]).actions == [0, 2]
    trips(steering, [True] * 2000)
    banked = steering.level
    assert trips(steering, [True] * 100).level == banked and trips(steering, [False] * 62).ask_always


def test_missing_verdicts_count_as_failures_are_named_and_are_refunded():
    steering = Steering(0.9)
    status = trips(steering, [True] * 30, verdicts=False)
    assert (status.missing, status.success_bound, status.ask_always) == (30, 0, True)
    assert codes(status) == ["missing_verdicts"] and status.wanted == [*map(str, range(30))]
    for trip in status.wanted * 2:
        steering.verdict(trip, True)
    assert steering.level == pytest.approx(trips(Steering(0.9), [True] * 30).level) == pytest.approx(0.03)
    steering.verdict("7", False)
    assert steering.level == pytest.approx(0.02) and "at least 96.6% arrived" in steering.status().statement


def test_no_verdict_rescues_a_trip_that_is_known_to_have_failed():
    steering = Steering(0.9)
    steering.begin("taken over")
    assert not steering.end("taken over", failed=True) and not steering.verdict("taken over", True)
    assert steering.status().success == 0


def test_it_says_when_help_alone_cannot_reach_the_target_and_stops_saying_so():
    steering = Steering(0.9)
    status = trips(steering, [True, True, False] * 20)
    assert codes(status) == ["target_unreachable"] and "Help alone cannot reach" in steering.guarantee().statement
    assert status.level == pytest.approx(-0.14)
    mended = trips(steering, [True] * 50)
    assert mended.ask_always and not mended.unreachable
    assert not trips(Steering(0.9), [False, *[True] * 5]).unreachable


def test_that_alarm_is_false_in_at_most_one_run_in_a_hundred_however_often_it_looks():
    every_sequence = (np.arange(2**10)[:, None] >> np.arange(10)) % 2
    chances = np.where(every_sequence, 0.1, 0.9).prod(axis=1)
    assert chances @ np.exp(log_evidence(every_sequence, 0.1)) == pytest.approx(np.ones(10))  # it is a martingale
    draws = np.random.default_rng(0).random((1000, 300))
    honest, failing = ((log_evidence(draws < rate, 0.1).max(axis=1) >= np.log(100)).mean() for rate in (0.1, 0.25))
    assert honest <= 0.01 and failing > 0.99


def test_a_request_that_expired_is_a_named_failure_and_moves_no_level(tmp_path):
    steering = Steering(0.9, journal=tmp_path)
    level = trips(steering, [True] * 100).level
    for number in range(100):
        steering.begin(f"unanswered {number}", ask_always=True)
        assert not steering.end(f"unanswered {number}", failed=True, expired=True)
    assert not steering.verdict("unanswered 0", True)
    steering.close()
    steering = Steering(0.9, journal=tmp_path)
    status = steering.status()
    assert (status.level, status.expired, status.success, status.success_bound) == (level, 100, 0.5, 0.5)
    assert codes(status) == ["expired_requests"] and "the 100 whose request for help expired" in status.statement
    assert "over the trips whose requests were answered" in status.statement
    assert codes(trips(steering, [False] * 12 + [True] * 100)) == []
    steering.close()


def test_a_restart_goes_on_from_the_journal_and_an_unfinished_trip_has_failed(tmp_path, askwise):
    def start(robot="/a", target=0.9):
        return Steering(target, journal=tmp_path / "journal", robot=robot)

    first, unbroken = start(), Steering(0.9)
    for one in (first, unbroken):
        trips(one, [True] * 30 + [False])
        trips(one, [True], verdicts=False)
        one.begin("cut short")
    unbroken.end("cut short", failed=True)
    trips(other := start("/a/b"), [False] * 3)
    (file,) = (path for path in (tmp_path / "journal").glob("*.jsonl") if "-b-" not in path.name)
    with file.open("a") as stream:
        stream.write('{"format": "askwise.jour')
    file.rename(file.with_name("steering-a-99990101T000000Z-000000.jsonl"))  # the clock was wrong
    with pytest.raises(InputError, match="another writer already keeps the steering of robot '/a'"):
        start()
    first.close()
    second = start()
    assert second.status() == unbroken.status()
    for one in (second, unbroken):
        assert one.verdict("31", True)
    second.close()
    third = start()
    lower = start(target=0.8)
    assert third.status() == unbroken.status() and lower.status().trips == 0
    robots = askwise("steering", "journal", "--report", "page.html", "--json").json()["robots"]
    assert [(one["robot"], one["trips"]) for one in robots] == [("/a", 33), ("/a/b", 3)]
    assert robots[0]["statement"] == unbroken.status().statement
    assert (tmp_path / "page.html").read_text().count("<img") == 2
    askwise("steering", ".").refused("no steered trips")
    for one in (third, lower, other):
        one.close()


def test_it_starts_from_the_files_rule_and_follows_its_ladder(demo_calibration):
    made = Calibration.load(demo_calibration)
    steering = Steering(0.9, Gate(made, 3))
    assert steering.gate.tau == 3 and "overrules the policy" in steering.guarantee().statement
    trips(steering, [False] * 3)
    assert steering.gate.tau == 2
    rungs = [(0.0, {"doubt": 0.01}), (0.04, {}), (0.06, {"doubt": 0.5}), (0.2, {"doubt": None})]
    ladder = tuple(Rung(failure_rate=rate, changes=changes) for rate, changes in rungs)
    measured = made.model_copy(update={"ask_rule": ConfidenceRule(doubt=0.2), "ladder": ladder})
    assert Steering(0.99, Gate(measured)).gate.rule.doubt == 0.01
    steering, doubts = Steering(0.9, Gate(measured)), []
    for outcomes in ([], [True] * 20, [True] * 140, [False] * 20, [False] * 3):
        trips(steering, outcomes)
        doubts.append(steering.gate.rule.doubt)
    assert doubts == [0.2, 0.5, np.inf, 0.01, 0]
    damaged = json.loads(measured.model_dump_json()) | {"ladder": [{"failure_rate": 0.1, "changes": {"tau": 2}}]}
    with pytest.raises(InputError, match="ladder: tau"):
        Steering(0.9, Gate(Calibration.parse(damaged, "file")))


def test_bad_input():
    for arguments, phrase in (((90,), "give 0.9"), ((0.9, None, 30), "fraction"), ((0.9, None, 0), "fraction")):
        with pytest.raises(InputError, match=phrase):
            Steering(*arguments)
    steering = Steering(0.9)
    steering.begin("a"), steering.begin("done"), steering.end("done")
    for call, phrase in (
        (lambda: steering.begin("a"), "begun before"),
        (lambda: steering.begin(7), "is text"),
        (lambda: steering.end("a", -1), "a count"),
        (lambda: steering.verdict("done", "no"), "True or False"),
        (lambda: steering.end("b"), "not under way"),
        (lambda: steering.verdict("a", True), "not one that has ended"),
    ):
        with pytest.raises(InputError, match=phrase):
            call()


def test_a_cold_starts_audits_calibrate_its_sets_and_steering_goes_on(askwise, tmp_path):
    steering = Steering(0.9, journal=tmp_path / "journal")
    trips(steering, [True] * 100)
    steering.close()
    askwise("steering", "journal", "-o", "sets.json").refused("no episodes")
    audits = all_entries(EPISODES, audit=True, ask_always=True)
    write_journal(tmp_path / "journal", audits)
    assert askwise("steering", "journal", "-o", "sets.json", "--json").json()["sets"]["episodes"] == len(EPISODES)
    steering.use(Gate.load("sets.json"))
    assert steering.gate.rule.doubt == 0.2 and steering.gate.episode().decide([30.0, 0.0]).actions == [0]
    assert "on the teacher's path" in steering.guarantee().statement
