"""The navigator's one current guarantee, which goes into the result and the events, and out on its own topic."""

from dataclasses import dataclass
from typing import Any

from askwise_msgs import msg
from rclpy.node import Node

from askwise import Conditions, InputError
from askwise.conditions import Answers
from askwise.conformal.guarantee import Guarantee, no_guarantee
from askwise.conformal.wording import sentence
from askwise.journal.messages import conditions_from_message
from askwise.monitoring.alarms import recorded_alarm
from askwise_nodes.navigator.configuration import Configuration
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.world_conditions import conditions_message
from askwise_robot.trip import events

_DEPLOYED = "deployed"  # the world of a robot that no simulator claims


@dataclass
class _TripSoFar:
    """What has happened in the trip under way that bears on its guarantee. None of it is undone within the trip."""

    facts: TripFacts
    answers: Answers  # the other kind, once the operator has given one of those
    alarmed: bool = False
    taken_over: bool = False


class GuaranteeLink:
    """It keeps the guarantee and the conditions in a trip's facts up to date."""

    def __init__(self, node: Node) -> None:
        self._log = node.get_logger()
        self._clock = node.get_clock()
        self._status = node.create_publisher(msg.GuaranteeStatus, "guarantee", qos.STATE)
        node.create_subscription(msg.Conditions, "world_conditions", self._on_world, qos.RECORD)
        self._configuration: Configuration | None = None
        self._world = Conditions()
        self._trip: _TripSoFar | None = None
        self._named = ""  # the model that an external policy's scores last named
        self._alarm = self._recorded_alarm = False
        self._inputs: Any = None
        self.statement = ""

    @property
    def on_robot(self) -> bool:
        """Whether a driver or a simulator has announced a body."""
        return self._world.motion not in (None, "ideal")

    def follow(self, configuration: Configuration | None) -> None:
        """The one in force from now on. An alarm in the journal counts before the monitor is heard from."""
        self._configuration = configuration
        self._inputs = None
        self._recorded_alarm = False
        if configuration is None:
            self._named = ""
        elif journal := configuration.settings.journal:
            self._recorded_alarm = bool(recorded_alarm(journal, configuration.gate.calibration, self._log.warning))
        self.refresh()

    def on_drift(self, status: msg.DriftStatus) -> None:
        self._alarm = status.alarm or status.ask_always
        self.refresh()

    def __call__(self, facts: TripFacts, event: events.Event) -> None:
        assert self._configuration
        if isinstance(event, events.Started):
            self._trip = _TripSoFar(facts, self._configuration.answers)
        assert self._trip
        if isinstance(event, events.Paused | events.Instructed):
            self._trip.taken_over = True
        elif isinstance(event, events.Answered) and event.step.action is not None and not event.step.chosen.stop:
            kind: Answers = "place" if event.way else "step"  # STOP is an answer of either kind
            if kind != self._configuration.answers:
                self._trip.answers = kind
        self.refresh()
        if isinstance(event, events.Ended):
            self._trip = None

    def refresh(self) -> None:
        """Quick when nothing has changed."""
        configuration, trip = self._configuration, self._trip
        info = trip.facts.info if trip else None
        steering = configuration.steering if configuration else None
        alarmed = self._alarm or self._recorded_alarm
        if trip and info:
            trip.alarmed = alarmed = alarmed or trip.alarmed
            self._named = info.policy or self._named
        # Steering's promise counts a trip that was taken over as failed, and so still holds.
        taken_over = bool(trip and trip.taken_over and not steering)
        of_the_trip = (info.run_id, info.policy, trip.answers) if trip and info else None
        inputs = (of_the_trip, alarmed, taken_over, self._world, steering and steering.changes)
        if inputs == self._inputs:
            return
        self._inputs = inputs
        if configuration is None:
            self._publish(no_guarantee("not_configured", Conditions()), withdrawn=False)
            return
        if trip and info:
            live = self._setting(configuration) | configuration.conditions(info.max_steps, info.policy, trip.answers)
        else:
            live = self._setting(configuration) | configuration.conditions(configuration.max_steps, self._named)
        scenes = [info.scene] if info and info.scene else []
        try:
            current = configuration.guarantee(live, scenes, alarmed, taken_over)
        except InputError:  # the calibration has been changed since that model spoke
            current = configuration.guarantee(live.model_copy(update={"policy": None}), scenes, alarmed, taken_over)
        if self.statement and current.kind == "none" and current.statement != self.statement:
            self._log.warning(current.statement)
        if trip:
            trip.facts.info.guarantee = current.statement
            trip.facts.conditions = conditions_message(live)
        gate = configuration.gate
        uncertified = bool(gate.calibration.certificate) and current.kind != "certified_success"
        withdrawn = alarmed or taken_over or uncertified or bool(gate.validity.cautions(current, live, scenes))
        self._publish(current, withdrawn)

    def _setting(self, configuration: Configuration) -> Conditions:
        settings = configuration.settings
        driven = Conditions(world=_DEPLOYED) if self.on_robot else Conditions()
        return driven | self._world | Conditions(world=settings.world or None, scenes=settings.scenes or None)

    def _on_world(self, message: msg.Conditions) -> None:
        try:
            self._world |= conditions_from_message(message, "world_conditions")
        except InputError as error:
            self._log.error(str(error))
        self.refresh()

    def _publish(self, current: Guarantee, withdrawn: bool) -> None:
        self.statement = current.statement
        losses = (*current.losses, *(current.sets.losses if current.sets else ()))
        status = msg.GuaranteeStatus(
            run_id=self._trip.facts.info.run_id if self._trip else "",
            kind=current.kind,
            statement=self.statement,
            withdrawn=withdrawn,
            codes=[loss.code for loss in losses],
            reasons=[sentence(loss) for loss in losses],
            assumptions=[assumption.code for assumption in current.assumptions],
        )
        status.header.stamp = self._clock.now().to_msg()
        self._status.publish(status)
