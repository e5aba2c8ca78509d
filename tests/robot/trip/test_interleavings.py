"""Inputs in any order, late and repeated, against rules that are written from the events alone."""

import random
from collections import Counter

import pytest

from askwise import Gate
from askwise.conformal.asking.rules import ConfidenceRule
from askwise.conformal.calibration import uncalibrated
from askwise_policies import STOP, Candidate, Inference, Observation, Pose
from askwise_robot.pointing.viewpoints import Hops
from askwise_robot.trip import events
from askwise_robot.trip.codes import Outcome, Phase
from askwise_robot.trip.commands import Ask, Halt, Infer, Move, Observe, Reset
from askwise_robot.trip.machine import TripMachine
from askwise_robot.trip.settings import Now, TripSettings
from askwise_robot.trip.wording import Refused

SEEN = Observation((*(Candidate(name, name, (Pose(1.0),)) for name in "ab"), STOP))
WAYS = (Hops((Pose(1.0), Pose(2.0)), False, ("a", "b")), Hops((Pose(1.0), Pose(2.0)), True, ("a", "gone")))
SETTINGS = TripSettings(4, False, 1, 2, 3, help_timeout=9, inference_timeout=9, observation_timeout=9, motion_timeout=9)
GATE = Gate(uncalibrated(ConfidenceRule(doubt=0.3), "on_trial"))
MOTION_ENDS = ["arrived"] * 8 + ["blocked"] * 4 + ["refused", "taken_over", "failed", "emergency_stop", "world_ended"]


class Trial:
    """A policy's state is its instruction and the observations of the steps that it has been through."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.machine = TripMachine("0", GATE, SETTINGS)
        self.commands, self.events, self.now = [], [], 0
        self.instruction, self.memory = None, ()
        self.paused = self.taken_over = False
        self.in_hand = None
        self.executed = self.asks = 0
        self.arrivals = set()
        self.check(None, True)

    def reply(self, command):
        machine, rng = self.machine, self.rng
        match command:
            case Reset(reset_id, instruction):
                machine.policy_ready(reset_id, (instruction,))
            case Observe(id=observation_id):
                machine.observed(observation_id, SEEN)
            case Infer(observation_id, state):
                logits = rng.choice([[9, 0, -9], [0, 9, -9], [0, 0, -9], [0, 0, -9], [0, None, 9]])
                machine.scored(observation_id, Inference(logits, (*state, observation_id)))
            case Ask(step) if rng.random() < 0.4:
                machine.point(step.request_id, rng.choice(WAYS))
            case Ask(step):
                machine.answer(step.request_id, rng.choice([0, 0, 0, 1, 1, 1, 2, 7, None]))
            case Move(step) | Halt(step):
                how = rng.choice(MOTION_ENDS)
                if how in ("arrived", "world_ended"):
                    self.arrivals.add(step.observation_id)
                machine.moved(step.observation_id, how)

    def disturb(self):
        machine, rng = self.machine, self.rng
        last = self.commands[-1]
        observation_id = last.step.observation_id if isinstance(last, Ask | Move | Halt) else last.id
        self.now += rng.choice([0, 0, 1, 5])
        rng.choice(
            [
                machine.pause,
                machine.resume,
                machine.resume,
                machine.driver_restarted,
                lambda: machine.instruct(rng.choice([" ", str(len(self.events))])),
                lambda: machine.displaced(observation_id),
                lambda: machine.observing(observation_id),
                lambda: machine.tick(Now(self.now, self.now)),
                lambda: machine.ask_always() if rng.random() < 0.2 else None,
            ]
        )()

    def step(self):
        before, draw = self.machine.command, self.rng.random()
        may_change = True
        try:
            if draw < 0.6 and before:
                self.reply(before)
            elif draw < 0.75:
                late = self.rng.choice(self.commands)
                may_change = late is before or same_motion(late, before)
                self.reply(late)
            else:
                self.disturb()
        except Refused:
            may_change = False
        self.check(before, may_change)

    def check(self, before, may_change):
        machine, news = self.machine, self.machine.take_events()
        command = machine.command
        assert may_change or (command is before and not news), "a late report or a refusal changes nothing"
        for event in news:
            assert not (self.events and isinstance(self.events[-1], events.Ended)), "nothing follows the end"
            self.follow(event)
            self.events.append(event)
        ended = isinstance(self.events[-1], events.Ended)
        assert (machine.phase is Phase.ENDED) == ended and (command is None) == (ended or machine.phase is Phase.PAUSED)
        assert ended or (machine.phase is Phase.PAUSED) <= self.paused, "it waits for nothing only when paused"
        assert not self.paused or isinstance(command, Halt | None), "a paused robot neither moves, looks nor asks"
        assert ended or machine.step == self.in_hand
        if isinstance(before, Move | Halt) and isinstance(command, Observe | Reset):
            assert self.in_hand is None, "a motion is accounted for before the next look"
        if command is not before and command is not None:
            self.commands.append(command)
            if isinstance(command, Infer):
                assert command.state == (self.instruction, *self.memory), "the policy remembers only executed steps"
            if isinstance(command, Move):
                assert command.step.decision.valid[command.step.action]
                assert len(self.memory) < SETTINGS.max_steps

    def follow(self, event):
        match event:
            case events.Started(instruction):
                assert not self.events
                self.instruction = instruction
            case events.Decided(step):
                assert self.in_hand is None and not self.paused and step.number == self.executed
                assert (step.action is None) == (step.cause is not None) == step.decision.ask
                self.in_hand = step
                self.asks += step.decision.ask
            case events.Answered(step):
                assert self.in_hand.action is None and step.request_id == self.in_hand.request_id
                self.in_hand = step
            case events.Executed(step):
                assert step == self.in_hand and step.observation_id in self.arrivals
                self.in_hand = None
                self.executed += 1
                if step.inference.state[0] == self.instruction:
                    self.memory += (step.observation_id,)
            case events.Discarded(step):
                assert step == self.in_hand
                self.in_hand = None
            case events.Paused() | events.Resumed():
                assert self.paused == isinstance(event, events.Resumed)
                self.paused, self.taken_over = not self.paused, True
            case events.Instructed(instruction=instruction):
                self.instruction, self.memory, self.taken_over = instruction, (), True
            case events.Ended():
                assert (event.steps, event.asks, event.taken_over) == (self.executed, self.asks, self.taken_over)
                assert event.message and not (event.may_have_arrived and self.taken_over)


def same_motion(one, other):
    return isinstance(one, Move | Halt) and isinstance(other, Move | Halt) and one.step is other.step


@pytest.fixture(scope="module")
def trials():
    made = [Trial(seed) for seed in range(300)]
    for trial in made:
        for _ in range(80):
            trial.step()
    return made


def test_the_rules_hold_in_every_phase_and_through_every_ending(trials):
    commands = {type(command) for trial in trials for command in trial.commands}
    outcomes = {trial.machine.ended.outcome for trial in trials if trial.machine.ended}
    sources = Counter(step.source for trial in trials for step in trial.machine.steps)
    assert commands == {Reset, Observe, Infer, Ask, Move, Halt} and len(sources) == 3
    assert outcomes == set(Outcome) - {Outcome.CANCELLED}


def test_no_motion_is_ordered_twice(trials):
    for trial in trials:
        ordered = [command.step.observation_id for command in trial.commands if isinstance(command, Move)]
        assert len(ordered) == len(set(ordered))


def test_a_fork_changes_nothing_in_the_machine_that_it_came_from():
    for seed in range(30):
        plain, forked = Trial(seed), Trial(seed)
        for number in range(40):
            twin = Trial(number)
            twin.machine = forked.machine.fork()
            for _ in range(5):
                try:
                    twin.reply(twin.machine.command)
                except Refused:
                    twin.machine.end(Outcome.CANCELLED, "by the test")
            plain.step()
            forked.step()
        assert [*map(type, plain.events)] == [*map(type, forked.events)]
