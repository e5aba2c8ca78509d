"""The trip machine, which decides what a robot does next. It does no input or output, and keeps no clock.

    RESETTING --> OBSERVING --> DECIDING --> MOVING --> OBSERVING ...
                                    \\--> ASKING --/

The step that is being asked about or carried out is the current step. It joins the trip's steps only when its motion
has arrived. Until then it can be discarded, and neither the policy's state nor the ask rule's keeps a trace of it.

A pause or a new instruction discards the current step. If the robot is moving, the trip first waits in HALTING, because
only the end of the motion says whether the step was carried out. STOP, the step limit, the end of a simulated episode
and every failure lead to ENDED.
"""

import os
from copy import copy
from dataclasses import replace
from typing import Any

from askwise.conformal.asking.gate import Decision, Gate
from askwise.distribution import as_row
from askwise_client.proposals import Ballot
from askwise_policies import Candidate, Observation
from askwise_policies.policy import Inference, scored_candidates
from askwise_robot.pointing.ways import Leg, Unreachable, Way
from askwise_robot.trip import events, wording
from askwise_robot.trip.blocks import Blocks
from askwise_robot.trip.codes import Cause, MotionEnd, Outcome, Phase, Refusal
from askwise_robot.trip.commands import Ask, Command, Halt, Infer, Move, Observe, Reset
from askwise_robot.trip.pacing import Pace
from askwise_robot.trip.recalling import Course, Question, Remembering
from askwise_robot.trip.settings import STUCK_ASKS, Now, TripSettings
from askwise_robot.trip.steps import Destination, Patch, Step, own_choices, whereabouts
from askwise_robot.trip.wording import Refused

_PHASES = {
    Reset: Phase.RESETTING,
    Observe: Phase.OBSERVING,
    Infer: Phase.DECIDING,
    Ask: Phase.ASKING,
    Move: Phase.MOVING,
    Halt: Phase.HALTING,
}


class TripMachine:
    """One trip, from its instruction to its outcome.

    The caller carries out `command`, reports back through the methods, and reads what happened from `take_events`. Each
    report names the command that it answers, so a report that comes late is ignored. What a person says is either
    accepted, or raises `Refused` and changes nothing.

    Args:
        instruction: What the robot is told.
        gate: Decides when to ask. Without one, the policy's best action is taken.
        settings: The limits of the trip.
        now: The time at which it begins. If `tick` is never called, nothing times out.
        memory: What the robot remembers of the building. Recall then comes before the policy.

    Example:
        The policy prefers a door, and the operator says to stop.

        >>> from askwise_policies import STOP, Pose
        >>> trip = TripMachine("Wait here.", settings=TripSettings(always_ask=True))
        >>> trip.policy_ready(trip.command.id, state=None)
        >>> door = Candidate("door", "the door ahead", path=(Pose(x=2.0),))
        >>> trip.observed(trip.command.id, Observation(candidates=(door, STOP)))
        >>> trip.scored(trip.command.id, Inference(logits=[2.0, 0.0], state=None))
        >>> trip.phase.name, trip.step.cause.name
        ('ASKING', 'EVERY_STEP')
        >>> trip.answer(trip.step.request_id, action=1)
        >>> trip.moved(trip.step.observation_id, "arrived")
        >>> [type(event).__name__ for event in trip.take_events()]
        ['Started', 'Decided', 'Answered', 'Executed', 'Ended']
        >>> trip.ended.outcome.name
        'STOPPED'
    """

    def __init__(
        self,
        instruction: str,
        gate: Gate | None = None,
        settings: TripSettings | None = None,
        now: Now | None = None,
        memory: Remembering | None = None,
    ) -> None:
        self._instruction = instruction
        self._settings = settings or TripSettings()
        self._gate = gate
        self._gate_episode = gate.episode() if gate else None
        self._now = self._since = now or Now()
        self._events: list[events.Event] = [events.Started(instruction)]
        self._ended: events.Ended | None = None
        self._command: Command | None = Reset(_new_id(), instruction)

        self._policy_state: Any = None  # advances only once a step has been executed
        self._policy_ready = False
        self._steps: tuple[Step, ...] = ()
        self._first_step = 0  # the number of the first step under the present instruction
        self._renewals = 0  # how often an answer has renewed the step limit, under that instruction
        self._asks = 0
        self._pause_reason = ""
        self._taken_over = False

        self._observation: Observation | None = None  # the one that the current step was decided on
        self._displaced = False  # the robot has left the place of that observation
        self._blocks = Blocks()  # the blocked motions since the last executed step
        self._way: Way | None = None  # the rest of the way to a place, after the last executed step
        self._way_failed: Question | None = None  # why that way cannot be followed; the next step asks about it
        self._course = Course(memory, on_robot=self._settings.on_robot) if memory else None
        self._pace = Pace()  # as of the last executed step
        self._pace_in_hand = Pace()  # with the current step's observation too

    # The state of the trip.

    @property
    def command(self) -> Command | None:
        """What the caller should do now, or None while the trip is paused or has ended.

        It stays the same object until the trip wants something else, so a caller can detect a change with `is`.
        """
        return self._command

    @property
    def phase(self) -> Phase:
        """What the trip is waiting for."""
        if self._command is None:
            return Phase.ENDED if self._ended else Phase.PAUSED
        return _PHASES[type(self._command)]

    @property
    def step(self) -> Step | None:
        """The current step, from its decision until it is executed or discarded."""
        return self._command.step if isinstance(self._command, Ask | Move | Halt) else None

    @property
    def steps(self) -> tuple[Step, ...]:
        """The steps that have been executed, in order."""
        return self._steps

    @property
    def asks(self) -> int:
        """How often the robot has asked, including about steps that were then discarded."""
        return self._asks

    @property
    def pause_reason(self) -> str:
        """Why the trip is paused, or is halting in order to pause. Otherwise it is empty."""
        return self._pause_reason

    @property
    def ended(self) -> events.Ended | None:
        """How the trip ended, or None while it is under way."""
        return self._ended

    def take_events(self) -> list[events.Event]:
        """Return the events since the last call, in order, and forget them."""
        taken, self._events = self._events, []
        return taken

    def fork(self) -> "TripMachine":
        """Return an independent copy of the trip, which has no events yet."""
        twin = copy(self)
        twin._events = []
        twin._gate_episode = self._gate_episode.fork() if self._gate_episode else None
        return twin

    # Reports from the policy, the senses and the driver.

    def policy_ready(self, reset_id: str, state: Any) -> None:
        """Report that the policy has taken the instruction. The ask rule's history and the step limit start afresh.

        Args:
            reset_id: The id of the `Reset` command.
            state: The policy's state before its first step.
        """
        if isinstance(self._command, Reset) and self._command.id == reset_id:
            self._policy_state = state
            self._policy_ready = True
            self._first_step = len(self._steps)
            self._renewals = 0
            self._gate_episode = self._gate.episode() if self._gate else None
            self._go_on()

    def observing(self, observation_id: str) -> None:
        """Report that the look round for `observation_id` has made another turn. Each turn gets the whole time-out."""
        if isinstance(self._command, Observe) and self._command.id == observation_id:
            self._since = self._now

    def observed(self, observation_id: str, observation: Observation) -> None:
        """Report an observation, which the trip then wants the policy to score.

        Args:
            observation_id: The id of the `Observe` command.
            observation: What the robot senses, with its candidates.
        """
        if not (isinstance(self._command, Observe) and self._command.id == observation_id):
            return
        if self._first_step:  # to the policy, a new instruction is a new episode
            observation = replace(observation, step=len(self._steps) - self._first_step)
            if not observation.step:
                observation = replace(observation, previous=None, previous_index=-1)
        self._observation = observation
        self._do(Infer(observation_id, self._policy_state, observation))

    def displaced(self, observation_id: str) -> None:
        """Report that the robot has left the place where `observation_id` was taken.

        That is expected while it drives. At any other time the candidates no longer lead where they did, so the trip
        withdraws its question and looks again.
        """
        if observation_id != self._observation_id():
            return
        self._displaced = True
        if isinstance(self._command, Ask):
            self._look_again()

    def scored(self, observation_id: str, inference: Inference, own: Decision | None = None) -> None:
        """Report the policy's scores. The trip then decides whether to act or to ask.

        Args:
            observation_id: The id of the `Infer` command.
            inference: The policy's logits and its next state.
            own: This step's entry of `own_choices`, if the caller has no gate and has decided a whole batch at once.

        Raises:
            InputError: The policy's output is unusable.
        """
        if not (isinstance(self._command, Infer) and self._command.id == observation_id):
            return
        if self._displaced:
            self._go_on()
            return
        observation = self._command.observation
        candidates = scored_candidates(inference, observation)
        decision = own or self._decision(inference, candidates, observation)
        step = Step(len(self._steps), observation_id, candidates, inference, decision, decision.best)
        self._note_progress(observation)
        leg = self._next_leg(step, observation)
        if self._course:
            step, leg = self._with_memory(self._course, step, observation, leg)
        if leg:
            step = _following(step, leg)
        elif question := self._question(step, observation):
            step = self._as_request(step, question)
        self._way = self._way_failed = None
        self._events.append(events.Decided(step, observation))
        self._do(Ask(step) if step.cause else Move(step))

    def moved(self, observation_id: str, how: MotionEnd = "arrived", message: str = "", patch: Patch = ()) -> None:
        """Report the end of the current step's motion.

        Args:
            observation_id: The step's `observation_id`.
            how: How the motion ended. After "blocked" the trip looks again, for as long as it has tries left.
            message: The driver's sentence about it.
            patch: The floor that the driver could not see, if that is what blocked it.
        """
        if not (isinstance(self._command, Move | Halt) and self._command.step.observation_id == observation_id):
            return
        step = self._command.step
        if how == "taken_over":
            self.pause(message)
        interrupted = isinstance(self._command, Halt)
        if how in ("arrived", "world_ended"):
            self._execute(step, how == "world_ended", message)
            if interrupted:
                self._forget_the_way()
            self._go_on()
        elif interrupted and how != "emergency_stop":
            self._hand_over()
        elif how == "refused" and self._displaced:  # it was moved just as the answer came
            self._look_again()
        elif how == "blocked" and self._blocks.in_a_row < self._tries_after_a_block(step):
            assert self._observation
            self._blocks = self._blocks.after(self._observation.odometry, message, patch)
            self._way_failed = (Cause.UNSEEN if patch else Cause.WAY_BLOCKED, message) if step.leg else None
            self._look_again()
        else:
            self.end(Outcome.MOTION_FAILED, message or wording.ending(Outcome.MOTION_FAILED))

    def put_on_robot(self, goes_on: bool) -> None:
        """A driver was discovered only after the trip began, so the rules for a robot hold from now on.

        With `goes_on`, it asks at the step limit.
        """
        self._settings = replace(self._settings, on_robot=True, goes_on=goes_on)
        self._course = replace(self._course, on_robot=True) if self._course else None

    def driver_restarted(self) -> None:
        """Report that the driver was restarted.

        It knows nothing of the surroundings, so a person must resume the trip.
        """
        if self._ended:
            return
        self.pause(wording.DRIVER_RESTARTED)
        if isinstance(self._command, Halt):  # the old driver will never say how its motion ended
            self._hand_over()

    def emergency_stop(self, message: str) -> None:
        """Report that the emergency stop was pressed, which ends the trip with this `message`."""
        looking = self.phase in (Phase.RESETTING, Phase.OBSERVING)
        self.end(Outcome.OBSERVATION_FAILED if looking else Outcome.MOTION_FAILED, message)

    def tick(self, now: Now, hint: str = "") -> None:
        """Report the time, and end the trip if its command is overdue.

        Args:
            now: The time on both clocks.
            hint: Why the command may get no report. It is added to the message of a time-out.
        """
        self._now = now
        if overdue := self._settings.overdue(self.phase, self._since, now):
            outcome, seconds = overdue
            self.end(outcome, wording.time_out(self.phase, seconds, hint))

    def end(self, outcome: Outcome, message: str) -> None:
        """End the trip with this `outcome` and `message`, as after a fault. A trip that has ended keeps its outcome."""
        if not self._ended:
            self._ended = events.Ended(outcome, message, len(self._steps), self._asks, self._taken_over)
            self._events.append(self._ended)
            self._pause_reason = ""
            self._do(None)

    # Asks that do not come from the gate.

    def ask_always(self) -> None:
        """Ask at every step from now until the trip ends, as after a drift alarm."""
        self._settings = replace(self._settings, always_ask=True)

    def ask_instead(self, reason: str) -> None:
        """Ask about the step that the policy has just chosen, for this `reason`, before anyone carries it out.

        Certification does this to a fork, to see how the trip would end with help.
        """
        assert isinstance(self._command, Move) and self._command.step.source == "policy" and self._observation
        step = self._as_request(self._command.step, (Cause.UNSURE, reason))
        self._events += [events.Discarded(self._command.step), events.Decided(step, self._observation)]
        self._do(Ask(step))

    # What a person says.

    def open_request(self, request_id: str) -> Step:
        """Return the step that `request_id` is about. Raises `Refused` unless it still waits for an answer."""
        if not (isinstance(self._command, Ask) and self._command.step.request_id == request_id):
            raise Refused(Refusal.NOT_OPEN)
        return self._command.step

    def answer(self, request_id: str, action: int | None, responder: str = "") -> None:
        """Answer a request with one of its candidates.

        Args:
            request_id: The request that is answered.
            action: The index of any unmasked candidate, in the prediction set or not. None aborts the trip.
            responder: Who answered.
        """
        step = self.open_request(request_id)
        if action is not None and not 0 <= action < len(step.candidates):
            raise Refused(Refusal.OUT_OF_RANGE, action, len(step.candidates))
        if action is not None and not step.decision.valid[action]:
            raise Refused(Refusal.MASKED, action)
        step = step._replace(action=action, source="operator", responder=responder)
        self._head_for(None)
        self._events.append(events.Answered(step))
        if action is None:
            self.end(Outcome.ABORTED, wording.ending(Outcome.ABORTED))
        else:
            self._do(Move(step))

    def point(self, request_id: str, way: Way, responder: str = "") -> None:
        """Answer a request with a place. Each leg of the way is a step, and none of them asks unless it fails.

        Args:
            request_id: The request that is answered.
            way: The way to the place.
            responder: Who answered.
        """
        step = self.open_request(request_id)
        self._set_out(step, way, self._course.memory.end_of(way) if self._course else None, responder)

    def choose_place(self, request_id: str, place: int, responder: str = "") -> None:
        """Answer a request with a remembered place. The robot goes there, and stops.

        Args:
            request_id: The request that is answered.
            place: The id of any remembered place, whether or not the request offered it.
            responder: Who answered.
        """
        step = self.open_request(request_id)
        destination = self._course.memory.place(place) if self._course else None
        if not (self._course and destination):
            raise Refused(Refusal.NO_SUCH_PLACE, place)
        try:
            way = self._course.way_to(destination, step)
        except Unreachable as error:
            raise Refused(Refusal.UNREACHABLE, error) from None
        self._set_out(step, way, destination, responder)

    def decline_places(self, request_id: str) -> None:
        """Answer `request_id` by saying that none of the offered places is meant. The policy then drives."""
        if not self.open_request(request_id).places:
            raise Refused(Refusal.NO_PLACES_OFFERED)
        self._head_for(None)
        self._look_again()

    def answer_patch(self, request_id: str) -> Patch:
        """Close `request_id`, once a person has said whether its patch of floor is clear, and look again.

        Returns the patch. The caller must pass the person's answer on to the driver.
        """
        patch = self.open_request(request_id).patch
        if not patch:
            raise Refused(Refusal.NO_PATCH)
        self._blocks = Blocks()
        self._look_again()
        return patch

    def first_leg(self, way: Way) -> Leg:
        """Return the leg with which the current step would start along `way`.

        It changes nothing, and raises `Refused` where `point` would.
        """
        step = self.step
        assert step and self._observation
        way = way.in_one_motion() if self._settings.on_robot else way
        try:
            leg = way.leg(step.candidates, step.decision.valid, self._observation)
        except Unreachable as error:
            raise Refused(Refusal.UNREACHABLE, error) from None
        if leg is None:
            raise Refused(Refusal.ALREADY_THERE)
        return leg

    def pause(self, reason: str = "", responder: str = "") -> None:
        """Pause the trip. The robot does not move, turn or ask until `resume`, however long that takes.

        Args:
            reason: Why it is paused. By default, someone has taken the robot over.
            responder: Who paused it.
        """
        self._require_under_way()
        if not self._pause_reason:
            self._pause_reason = reason or wording.TAKEN_OVER
            self._events.append(events.Paused(len(self._steps), self._pause_reason, responder))
            self._interrupt()

    def resume(self, responder: str = "") -> None:
        """Resume a paused trip, which looks again and decides afresh. `responder` is who resumed it."""
        self._require_under_way()
        if not self._pause_reason:
            raise Refused(Refusal.NOT_PAUSED)
        self._pause_reason = ""
        self._events.append(events.Resumed(len(self._steps), responder))
        if self._command is None:
            self._go_on()

    def instruct(self, instruction: str, responder: str = "") -> None:
        """Follow another instruction from where the robot stands. A paused trip stays paused.

        Args:
            instruction: The new instruction.
            responder: Who gave it.
        """
        self._require_under_way()
        if not instruction.strip():
            raise Refused(Refusal.NO_INSTRUCTION)
        self._instruction = instruction
        self._policy_ready = False
        self._course = Course(self._course.memory, on_robot=self._settings.on_robot) if self._course else None
        self._events.append(events.Instructed(len(self._steps), instruction, responder))
        self._interrupt()

    # Transitions between commands.

    def _do(self, command: Command | None) -> None:
        """Put a command in force, and start its time-out."""
        self._command = command
        self._since = self._now

    def _go_on(self) -> None:
        """Choose the next command, when there is no current step."""
        self._displaced = False
        if self._ended or self._pause_reason:
            self._do(None)
        elif not self._policy_ready:
            self._do(Reset(_new_id(), self._instruction))
        else:
            done = len(self._steps)
            previous = self._steps[-1] if done else None
            brief = self._settings.on_robot and bool(self._way and (self._way.stop or self._way.points))
            self._do(Observe(_new_id(), self._instruction, done, previous, done == self._first_step, brief))

    def _set_out(self, step: Step, way: Way, destination: Destination | None, responder: str) -> None:
        """Take an operator's place as the answer to `step`, and start on the way there."""
        leg = self.first_leg(way)
        step = step._replace(action=leg.action, source="operator", responder=responder, leg=leg)
        step = step._replace(destination=destination)
        self._head_for(destination)
        self._events.append(events.Answered(step, way))
        self._do(Move(step))

    def _head_for(self, destination: Destination | None) -> None:
        """Tell memory where the robot is now going. With None, the policy drives."""
        if self._course:
            self._course = self._course.heading_for(destination)

    def _execute(self, step: Step, world_ended: bool, message: str) -> None:
        """Make the current step one of the trip's, and end the trip if it was the last."""
        assert step.action is not None
        if self._gate_episode:
            self._gate_episode.executed(step.action, helped=step.source != "policy")
        if step.cause and self._steps_used() >= self._limit():
            self._renewals += 1
        self._steps += (step,)
        self._policy_state = step.inference.state
        self._pace = self._pace_in_hand
        self._way = step.leg.rest if step.leg else None
        self._blocks = Blocks()
        self._events.append(events.Executed(step))
        if step.chosen.stop:
            self.end(Outcome.STOPPED, wording.ending(Outcome.STOPPED))
        elif world_ended:
            self.end(Outcome.WORLD_ENDED, message or wording.ending(Outcome.WORLD_ENDED))
        elif self._policy_ready and self._steps_used() >= self._limit() and not self._may_go_on():
            self.end(Outcome.STEP_LIMIT, wording.ending(Outcome.STEP_LIMIT, self._limit()))

    def _steps_used(self) -> int:
        """The steps that count against the limit.

        On a robot, only the first leg of a way counts. With a memory, no leg does.
        """
        steps = self._steps[self._first_step :]
        if self._course:
            return sum(not step.leg for step in steps)
        return sum(not (self._settings.on_robot and step.source == "guidance") for step in steps)

    def _limit(self) -> int:
        return self._settings.max_steps * (1 + self._renewals)

    def _may_go_on(self) -> bool:
        """Whether the trip outlasts its step limit, to ask for more steps or to finish a way that ends in STOP."""
        settings = self._settings
        ends_anyway = settings.on_robot and self._way is not None and self._way.stop
        return ends_anyway or (settings.goes_on and self._renewals < settings.stuck_asks)

    def _discard(self) -> None:
        """Drop the current step, if there is one. The policy's state stays as it was before that step."""
        if step := self.step:
            if self._gate_episode:
                self._gate_episode.discard()
            self._events.append(events.Discarded(step))

    def _look_again(self) -> None:
        """Drop the current step and observe afresh. If the step was a leg of a way, that way no longer holds."""
        if self.step and self.step.leg and not self._way_failed:
            self._way_failed = (Cause.WAY_LEFT, "")
        self._discard()
        self._go_on()

    def _interrupt(self) -> None:
        """Let a person take over: at once, or after the motion under way has halted."""
        self._taken_over = True
        if isinstance(self._command, Move):
            self._do(Halt(self._command.step))
        elif not isinstance(self._command, Halt):
            self._hand_over()

    def _hand_over(self) -> None:
        """Drop everything that a person's taking over has made stale, and go on from there."""
        self._discard()
        self._forget_the_way()
        self._go_on()

    def _forget_the_way(self) -> None:
        """Forget the way, the blocks and the pacing, because a person may have moved the robot."""
        self._way = self._way_failed = None
        self._blocks = Blocks()
        self._pace = self._pace_in_hand = Pace()

    # Deciding a step.

    def _decision(self, inference: Inference, candidates: tuple[Candidate, ...], observation: Observation) -> Decision:
        """The gate's decision on the policy's scores. Without a gate, it is the best action."""
        if not (self._gate and self._gate_episode):
            return own_choices([as_row(inference.logits)])[0]
        if "history" not in self._gate.rule.needs:
            return self._gate_episode.decide(inference.logits)
        stop, position, ends = whereabouts(candidates, observation.odometry)
        return self._gate_episode.decide(inference.logits, stop=stop, position=position, ends=ends)

    def _note_progress(self, observation: Observation) -> None:
        """Tell the counts of idle steps and of blocked motions where the robot has got to."""
        if self._settings.pacing:
            helped = bool(self._steps) and self._steps[-1].source != "policy"
            self._pace_in_hand = self._pace.at(observation.odometry, helped)
        self._blocks = self._blocks.at(observation.odometry)

    def _next_leg(self, step: Step, observation: Observation) -> Leg | None:
        """The next leg of the way that the robot follows. None if it follows none, has arrived, or cannot go on."""
        if self._way is None:
            return None
        try:
            return self._way.leg(step.candidates, step.decision.valid, observation)
        except Unreachable as error:
            self._way_failed = (Cause.UNREACHABLE, str(error))
            return None

    def _with_memory(
        self, course: Course, step: Step, observation: Observation, leg: Leg | None
    ) -> tuple[Step, Leg | None]:
        """Let memory advise on this step. It may give a leg to follow, or a question to ask."""
        if course.recall_due:
            advice = course.first_advice(self._instruction, careful=self._settings.always_ask)
            course, self._way_failed = advice.course, advice.question
            step = step._replace(places=advice.places)
        advice = course.onward(step, observation, leg, self._way_failed, self._blocks.in_a_row)
        self._course, self._way_failed = advice.course, advice.question
        return step._replace(destination=advice.course.destination), advice.leg

    def _question(self, step: Step, observation: Observation) -> Question | None:
        """Why to ask about this step, if at all. Where several causes apply, the most concrete one is given."""
        settings = self._settings
        if self._way_failed:
            return self._way_failed
        if settings.stuck_asks and self._blocks.in_a_row > settings.retries:
            return (Cause.UNSEEN, self._blocks.message) if self._blocks.patch else (Cause.BLOCKED, "")
        # A policy that itself offers only STOP has chosen to, so this looks at what perception offered.
        if settings.stuck_asks and observation.candidates and all(map(self._stays, observation.candidates)):
            return Cause.HEMMED_IN, ""
        if isinstance(step.candidates, Ballot) and step.candidates.spoiled:
            return Cause.UNREADABLE, step.candidates.spoiled
        if self._steps_used() >= self._limit():
            return Cause.STEP_LIMIT, self._steps_used()
        if 0 < settings.pacing <= self._pace_in_hand.idle and not step.chosen.stop:
            return Cause.PACING, self._pace_in_hand.idle
        if step.decision.ask and self._gate and not self._gate.asks_always:
            return Cause.UNSURE, step.decision.reason
        if step.decision.ask or settings.always_ask:
            return Cause.EVERY_STEP, ""
        return None

    def _stays(self, candidate: Candidate) -> bool:
        """Whether a candidate leaves the robot where it is."""
        return candidate.stop or (self._settings.on_robot and not any(pose.x or pose.y for pose in candidate.path))

    def _as_request(self, step: Step, question: Question) -> Step:
        """Turn a step into a request for help, and count the ask."""
        self._asks += 1
        asking = step.decision._replace(ask=True, reason=wording.reason_to_ask(*question))
        step = step._replace(patch=self._blocks.patch if question[0] is Cause.UNSEEN else ())
        return step._replace(decision=asking, action=None, cause=question[0], request_id=_new_id())

    def _tries_after_a_block(self, step: Step) -> int:
        """How many blocked motions in a row the trip survives.

        On a way to a place, it always survives enough to ask.
        """
        settings = self._settings
        return settings.retries + (settings.stuck_asks or (STUCK_ASKS if step.leg else 0))

    def _observation_id(self) -> str | None:
        if isinstance(self._command, Observe | Infer):
            return self._command.id
        return self.step.observation_id if self.step else None

    def _require_under_way(self) -> None:
        if self._ended:
            raise Refused(Refusal.ENDED)


def _following(step: Step, leg: Leg) -> Step:
    """The step as a leg of the way to a place. An earlier answer or memory has settled it, so it does not ask."""
    recalled = step.destination and step.destination.recalled
    unasked = step.decision._replace(ask=False, reason="")
    return step._replace(decision=unasked, action=leg.action, source="memory" if recalled else "guidance", leg=leg)


def _new_id() -> str:
    return os.urandom(16).hex()
