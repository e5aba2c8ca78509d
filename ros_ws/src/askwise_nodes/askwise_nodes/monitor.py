"""The drift monitor as a node: publishes `drift_status` after every episode."""

from collections.abc import Callable, Iterable

from askwise_msgs.msg import DriftStatus, EpisodeEvent, PredictionSet
from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from askwise import Calibration, InputError
from askwise.journal.entries import Entry
from askwise.journal.messages import from_episode_event, from_prediction_set
from askwise.journal.reading import JournalReader
from askwise.monitoring.live import LiveMonitor
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.parameters import Parameters, declare
from askwise_nodes.plumbing.spinning import run_node


class MonitorParameters(Parameters):
    calibration: str = Field("", description="The calibration file; later ones follow the navigator. Required.")
    journal: str = Field(
        "",
        description="The recorder's folder, for audits' labels and to keep an alarm across restarts; empty for none.",
    )
    false_alarm: float = Field(0.01, gt=0, lt=1, description="The probability of ever raising a false alarm.")
    ask_always_on_alarm: bool = Field(False, description="Make the navigator ask at every step after an alarm.")
    seed: int = Field(0, ge=0, description="Seeds the breaking of ties.")


class Monitor(Node):
    def __init__(self) -> None:
        super().__init__("monitor")
        self._settings = settings = declare(self, MonitorParameters)
        if not settings.calibration:
            raise InputError("the parameter 'calibration' must name the navigator's calibration file.")
        self._live = LiveMonitor(
            Calibration.load(settings.calibration),
            settings.false_alarm,
            settings.seed,
            settings.journal or None,
            self.get_logger().warning,
        )
        self._said = ""
        self._status = self.create_publisher(DriftStatus, "drift_status", qos.STATE)
        self.create_subscription(
            EpisodeEvent, "episode_events", lambda event: self._feed(lambda: from_episode_event(event)), qos.RECORD
        )
        self.create_subscription(
            PredictionSet, "prediction_set", lambda step: self._feed(lambda: [from_prediction_set(step)]), qos.RECORD
        )
        if settings.journal:
            self._labels = JournalReader(settings.journal, self.get_logger().warning, "labels")
            self.create_timer(1.0, self._read_labels, clock=Clock(clock_type=ClockType.STEADY_TIME))
        publish_diagnostics(self, self._health)
        self._publish()

    def _read_labels(self) -> None:
        self._feed(self._labels.news, self._live.add_label)

    def _feed(self, entries: Callable[[], Iterable[Entry]], add: Callable[[Entry], bool] | None = None) -> None:
        try:
            if sum(map(add or self._live.add, entries())):
                self._publish()
        except InputError as error:
            self.get_logger().error(f"not counted: {error}")

    def _message(self) -> str:
        warning = self._live.warning
        return f"{self._live.monitor.cause} {f'Warning: {warning}' if warning else ''}".strip()

    def _publish(self) -> None:
        monitor = self._live.monitor
        status = DriftStatus(
            alarm=bool(monitor.alarm),
            ask_always=bool(monitor.alarm) and self._settings.ask_always_on_alarm,
            episodes=monitor.martingales["doubt"].count,
            statistics=list(monitor.martingales),
            log10_martingales=[martingale.log10 for martingale in monitor.martingales.values()],
            log10_limit=monitor.log10_limit,
            false_alarm_probability=monitor.false_alarm,
            message=self._message(),
        )
        status.header.stamp = self.get_clock().now().to_msg()
        self._status.publish(status)
        if status.message and status.message != self._said:
            self.get_logger().warning(status.message)
        self._said = status.message

    def _health(self) -> Health:
        monitor = self._live.monitor
        values: dict[str, object] = {"log10_limit": monitor.log10_limit}
        for name, martingale in monitor.martingales.items():
            values |= {f"{name}_episodes": martingale.count, f"{name}_log10": martingale.log10}
        if monitor.alarm:
            return Health("ERROR", self._message(), values)
        return Health("WARN", self._message(), values) if self._live.warning else Health("OK", "no alarm", values)


def main() -> None:
    run_node(Monitor)
