import pytest

from askwise import Calibration, Gate
from askwise_policies import STOP, Candidate, Inference, Observation, Pose
from askwise_robot.pointing.viewpoints import Hops
from askwise_robot.trip import events
from askwise_robot.trip.codes import Cause, Outcome, Phase, Refusal
from askwise_robot.trip.settings import Now
from askwise_robot.trip.wording import Refused, reason_to_ask
from trips import begun, decide, look_again, moved, policy_state, ready

SEEN = Observation((*(Candidate(name, name, (Pose(1.0),)) for name in "abc"), STOP))
UNSURE = Inference([5, 5, None, -20], "next")


@pytest.fixture
def machine(demo_calibration):
    gate = Gate(Calibration.load(demo_calibration).model_copy(update={"threshold": 0.5}))
    return begun("first", gate, help_timeout=10)


def kinds(machine):
    return [type(event) for event in machine.take_events()]


def test_only_a_valid_answer_to_the_open_request_moves_the_robot(machine):
    step = decide(machine, SEEN, UNSURE)
    for request, action, code, message in (
        ("old", 0, Refusal.NOT_OPEN, "not open"),
        (step.request_id, 4, Refusal.OUT_OF_RANGE, "range"),
        (step.request_id, -1, Refusal.OUT_OF_RANGE, "range"),
        (step.request_id, 2, Refusal.MASKED, "masked"),
    ):
        with pytest.raises(Refused, match=message) as refusal:
            machine.answer(request, action)
        assert refusal.value.code is code
    assert (machine.phase, step.cause, step.decision.actions) == (Phase.ASKING, Cause.UNSURE, [0, 1])
    pushed, going = machine.fork(), machine.fork()
    look_again(pushed)
    going.answer(step.request_id, 0)
    moved(going)
    assert (policy_state(pushed, SEEN), policy_state(going, SEEN)) == ("first", "next")
    machine.answer(step.request_id, 3)
    with pytest.raises(Refused, match="not open"):
        machine.answer(step.request_id, 0)
    moved(machine)
    assert (machine.ended.outcome, machine.asks) == (Outcome.STOPPED, 1)


def test_a_late_answer_finds_the_episode_over(machine):
    step = decide(machine, SEEN, UNSURE)
    machine.tick(Now(real=10.0))
    with pytest.raises(Refused, match="not open"):
        machine.answer(step.request_id, 0)
    assert (machine.ended.outcome, machine.steps) == (Outcome.HELP_TIMEOUT, ())


def test_abort(machine):
    machine.answer(decide(machine, SEEN, UNSURE).request_id, None)
    assert machine.ended.outcome is Outcome.ABORTED


def test_a_fork_goes_its_own_way(machine):
    request = decide(machine, SEEN, UNSURE).request_id
    twin = machine.fork()
    twin.answer(request, 3)
    moved(twin)
    assert (twin.ended.outcome, machine.phase, machine.steps) == (Outcome.STOPPED, Phase.ASKING, ())
    assert kinds(machine) == [events.Started, events.Decided]
    machine.answer(request, 1)
    moved(machine, "world_ended")
    assert [step.action for step in (*machine.steps, *twin.steps)] == [1, 3]
    assert machine.ended.outcome is Outcome.WORLD_ENDED
    assert kinds(machine) == [events.Answered, events.Executed, events.Ended]


def test_guided_steps_are_no_asks(machine):
    machine.point(decide(machine, SEEN, UNSURE).request_id, Hops((Pose(1.0), Pose(2.0)), False, ("a", "b")))
    for inference in (UNSURE, Inference([9, 0, 0, 0])):
        moved(machine)
        decide(machine, SEEN, inference)
    moved(machine)
    assert [(step.source, step.action) for step in machine.steps] == [("operator", 0), ("guidance", 1), ("policy", 0)]
    assert machine.asks == 1


@pytest.mark.parametrize(("how", "tries"), [("blocked", 3), ("failed", 1)])
def test_only_a_blocked_step_is_tried_again(how, tries):
    machine = begun("first", retries=2)
    for _ in range(tries):
        assert policy_state(machine, SEEN) == "first"
        decide(machine, SEEN, UNSURE)
        moved(machine, how, "a chair")
    assert (machine.ended.outcome, machine.ended.message, machine.steps) == (Outcome.MOTION_FAILED, "a chair", ())


def test_a_blocked_robot_looks_again_then_asks_as_stuck_and_at_last_gives_up():
    machine, reasons = begun(retries=1, stuck_asks=2), []
    for how in ("blocked", "blocked", "arrived", *["blocked"] * 4):
        step = decide(machine, SEEN, UNSURE)
        reasons.append(step.decision.reason)
        if machine.phase is Phase.ASKING:
            machine.answer(step.request_id, 1)
        moved(machine, how, "a chair")
    stuck = "stuck: the way is blocked"
    assert reasons == ["", "", stuck, "", "", stuck, stuck] and machine.asks == 3
    assert (machine.ended.outcome, machine.ended.message, len(machine.steps)) == (Outcome.MOTION_FAILED, "a chair", 1)


def test_a_robot_with_nowhere_to_go_asks_before_it_stops():
    step = decide(begun(stuck_asks=1), Observation((STOP,)), Inference([0]))
    assert step.cause is Cause.HEMMED_IN and step.decision.reason.startswith("stuck")


def test_each_cause_has_a_sentence_of_its_own():
    assert len({reason_to_ask(cause, "a detail") for cause in Cause}) == len(Cause)


@pytest.mark.parametrize(("how", "executed"), [("arrived", 1), ("failed", 0), ("blocked", 0)])
def test_a_pause_waits_to_hear_how_the_motion_ended(how, executed):
    machine = begun()
    decide(machine, SEEN, UNSURE)
    machine.pause("by hand")
    assert machine.phase is Phase.HALTING
    moved(machine, how)
    assert (machine.phase, len(machine.steps)) == (Phase.PAUSED, executed)
    machine.tick(Now(1e9, 1e9))
    machine.resume()
    assert (machine.phase, machine.command.step) == (Phase.OBSERVING, executed)


def test_a_restarted_driver_pauses_the_trip_without_a_word_from_the_old_one():
    machine = begun()
    lost = decide(machine, SEEN, UNSURE)
    machine.driver_restarted()
    machine.moved(lost.observation_id)
    assert (machine.phase, machine.steps) == (Phase.PAUSED, ()) and "restarted" in machine.pause_reason


def test_to_the_policy_a_new_instruction_is_a_new_episode():
    machine = begun("first", max_steps=2)
    decide(machine, SEEN, UNSURE)
    moved(machine)
    machine.instruct("Go back.", "Ann")
    assert machine.command.instruction == "Go back."
    ready(machine, "fresh")
    assert machine.command.first and machine.command.step == 1
    machine.observed(machine.command.id, Observation(SEEN.candidates, step=1, previous=STOP, previous_index=3))
    _, state, given = machine.command
    assert (state, given.step, given.previous, given.previous_index) == ("fresh", 0, None, -1)


@pytest.mark.parametrize(
    ("now", "late"), [(Now(9, 4, 0), False), (Now(1, 5, 0), True), (Now(5, 0, 5), True), (Now(4, 0, 99), False)]
)
def test_a_look_is_timed_on_the_robots_clock_unless_that_stands_still(now, late):
    machine = begun(observation_timeout=5)
    machine.tick(now, "a hint")
    assert bool(machine.ended) == late
    assert not late or machine.ended.message == "no observation within 5 s; a hint"


def test_each_turn_of_a_look_has_the_whole_time_out():
    machine = begun(observation_timeout=5)
    for second in (4, 8, 12):
        machine.tick(Now(second, second))
        machine.observing(machine.command.id)
    assert machine.phase is Phase.OBSERVING
