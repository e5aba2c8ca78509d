"""The navigator's one current guarantee, which goes into the result and the events, and out on its own topic."""

from typing import Any

from askwise_msgs import msg
from rclpy.node import Node
from std_msgs.msg import String

from askwise import Conditions, InputError
from askwise.conformal.guarantee import Guarantee
from askwise.conformal.validity import DRIFTED
from askwise.io.files import validate
from askwise.io.json_syntax import parse_json
from askwise.journal.entries import Conditioned, seconds
from askwise.monitoring.alarms import recorded_alarm
from askwise_nodes.navigator.configuration import Configuration
from askwise_nodes.navigator.episode_run import EpisodeRun
from askwise_nodes.plumbing import qos
from askwise_robot.episode import Event

_DEPLOYED = "deployed"  # the world of a robot that no simulator claims
_TAKEN_OVER = "a person took this episode over"


class GuaranteeLink:
    """Subscribe it to an episode before whatever publishes the episode's events."""

    def __init__(self, node: Node) -> None:
        self._log, self._clock = node.get_logger(), node.get_clock()
        self._status = node.create_publisher(msg.GuaranteeStatus, "guarantee", qos.STATE)
        self._conditions = node.create_publisher(String, "run_conditions", qos.RECORD)
        node.create_subscription(String, "world_conditions", self._on_world, qos.RECORD)
        self._configuration: Configuration | None = None
        self._world = Conditions()
        self._run: EpisodeRun | None = None
        self._named = ""  # the model that an external policy's scores last named
        self._alarm = self._recorded_alarm = self._run_alarm = False
        self._inputs: Any = None
        self._recorded: Any = None
        self.statement = ""

    def follow(self, configuration: Configuration | None) -> None:
        """The one in force from now on. An alarm in the journal counts before the monitor is heard from."""
        self._configuration, self._inputs, self._recorded_alarm = configuration, None, False
        if configuration is None:
            self._named = ""
        elif journal := configuration.settings.journal:
            self._recorded_alarm = bool(recorded_alarm(journal, configuration.gate.calibration, self._log.warning))
        self.refresh()

    def on_drift(self, status: msg.DriftStatus) -> None:
        self._alarm = status.alarm or status.ask_always
        self.refresh()

    def __call__(self, run: EpisodeRun, event: Event) -> None:
        if event == "started":
            self._run, self._run_alarm = run, False
        self.refresh()
        if event == "ended":
            self._run, self._run_alarm = None, False

    def refresh(self) -> None:
        """Quick when nothing has changed. A guarantee that an episode has lost does not return within it."""
        configuration, run = self._configuration, self._run
        alarm = self._alarm or self._recorded_alarm or self._run_alarm
        self._run_alarm, self._named = bool(run) and alarm, (run and run.info.policy) or self._named
        run_id, steering = run.info.run_id if run else "", configuration and configuration.steering
        # Steering's promise counts an episode that was taken over as failed, and so still holds.
        lost = DRIFTED if alarm else _TAKEN_OVER if run and run.navigation.taken_over and not steering else ""
        answers = run.answers if run else None
        inputs = (run_id, run and run.info.policy, lost, answers, self._world, steering and steering.changes)
        if inputs == self._inputs:
            return
        self._inputs = inputs
        if configuration is None:
            self.statement = "No guarantee: the navigator is not configured."
            return self._publish(msg.GuaranteeStatus(kind="none", statement=self.statement))
        steps, model = (run.info.max_steps, run.info.policy) if run else (configuration.max_steps, self._named)
        live = self._surroundings(configuration) | configuration.conditions(steps, model, answers)
        scenes = [run.info.scene] if run and run.info.scene else []
        try:
            current = configuration.guarantee(live, scenes, lost)
        except InputError:  # the calibration has been changed since that model spoke
            current = configuration.guarantee(live.model_copy(update={"policy": None}), scenes, lost)
        if self.statement and current.kind == "none" and current.statement != self.statement:
            self._log.warning(current.statement)
        self.statement = current.statement
        if run:
            run.info.guarantee = current.statement
            self._record(run_id, live)
        self._publish(_status(configuration, current, live, scenes, lost, run_id))

    def _surroundings(self, configuration: Configuration) -> Conditions:
        settings = configuration.settings
        driven = Conditions(world=_DEPLOYED) if self._world.motion == "robot" else Conditions()
        return driven | self._world | Conditions(world=settings.world or None, scenes=settings.scenes or None)

    def _on_world(self, message: String) -> None:
        try:
            self._world |= validate(Conditions, parse_json(message.data, "world_conditions"), "world_conditions")
        except InputError as error:
            self._log.error(str(error))
        self.refresh()

    def _record(self, run_id: str, live: Conditions) -> None:
        known = live.model_dump(exclude_none=True, exclude={"driver", "tau", "ask_rule", "policy"})  # the events' own
        if (run_id, known) != self._recorded:
            self._recorded = run_id, known
            entry = Conditioned(run_id=run_id, at=seconds(self._clock.now().to_msg()), conditions=Conditions(**known))
            self._conditions.publish(String(data=entry.model_dump_json(exclude_none=True)))

    def _publish(self, status: msg.GuaranteeStatus) -> None:
        status.header.stamp = self._clock.now().to_msg()
        self._status.publish(status)


def _status(
    configuration: Configuration, current: Guarantee, live: Conditions, scenes: list[str], why_lost: str, run_id: str
) -> msg.GuaranteeStatus:
    gate = configuration.gate
    cautions = gate.validity.cautions(current, live, scenes)
    if why_lost:
        cautions.clear()
        cautions.add(f"{why_lost.capitalize()}.", "drift" if why_lost == DRIFTED else "taken_over")
    lost = bool(gate.calibration.certificate) and current.kind != "certified_success"
    return msg.GuaranteeStatus(
        run_id=run_id,
        kind=current.kind,
        statement=current.statement,
        withdrawn=bool(cautions) or lost,
        codes=[getattr(caution, "code", "") for caution in cautions],
        reasons=[*map(str, cautions)],
    )
