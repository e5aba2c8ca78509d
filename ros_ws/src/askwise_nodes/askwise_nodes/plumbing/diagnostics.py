"""A node's health on /diagnostics."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

_PERIOD = 1.0


class Health(NamedTuple):
    level: Literal["OK", "WARN", "ERROR"]
    message: str
    values: Mapping[str, object] = {}


def publish_diagnostics(node: Node, report: Callable[[], Health]) -> None:
    """Publish `report()` every second, also while simulated time stands still.

    The topic is global by convention, so the status is named after the node and its namespace.
    """
    publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
    name = f"{node.get_namespace().rstrip('/')}/{node.get_name()}"

    def publish() -> None:
        health = report()
        status = DiagnosticStatus(
            level=getattr(DiagnosticStatus, health.level),
            name=name,
            message=health.message,
            hardware_id=node.get_namespace(),
            values=[KeyValue(key=key, value=_text(value)) for key, value in health.values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(array)

    node.create_timer(_PERIOD, publish, clock=Clock(clock_type=ClockType.STEADY_TIME))


def _text(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
