"""Steering on the robot: it tells `Steering` of each episode and verdict, and publishes where things stand."""

from askwise_msgs import msg
from rclpy.node import Node

from askwise import Steering
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing import qos
from askwise_robot.trip.codes import Outcome
from askwise_robot.trip.events import Ended, Event, Started


class SteeringLink:
    def __init__(self, node: Node) -> None:
        self._log, self._clock = node.get_logger(), node.get_clock()
        self._publisher = node.create_publisher(msg.SteeringStatus, "steering_status", qos.STATE)
        self._steering: Steering | None = None
        self._codes: set[str] = set()
        self.warning = ""

    def follow(self, steering: Steering | None) -> None:
        """The one in force from now on. A target of 0 is published once there is none."""
        old, self._steering = self._steering, steering
        if old and old is not steering:
            old.close()
        if old or steering:
            self._publish()

    def __call__(self, trip: TripFacts, event: Event) -> None:
        if self._steering and isinstance(event, Started):
            recalls = bool(trip.memory and trip.memory.may_go_unasked)
            self._steering.begin(trip.info.run_id, ask_always=trip.info.audit, recalls=recalls)
        elif self._steering and isinstance(event, Ended):
            expired = event.outcome is Outcome.HELP_TIMEOUT and not event.taken_over
            self._steering.end(trip.info.run_id, event.asks, failed=not event.may_have_arrived, expired=expired)
            self._publish()

    def verdict(self, run_id: str, arrived: bool) -> bool:
        """Whether steering knows of that episode, which may be from before a restart."""
        if not (self._steering and self._steering.has_ended(run_id)):
            return False
        if self._steering.verdict(run_id, arrived):
            self._publish()
        return True

    def _publish(self) -> None:
        message, warnings = msg.SteeringStatus(), {}
        if self._steering:
            status = self._steering.status()
            fields = message.get_fields_and_field_types()
            message = msg.SteeringStatus(**{k: v for k, v in vars(status).items() if k in fields and v is not None})
            warnings = {getattr(caution, "code", ""): caution for caution in status.warnings}
        for code in warnings.keys() - self._codes:
            self._log.warning(warnings[code])
        self._codes, self.warning = set(warnings), " ".join(warnings.values())
        message.header.stamp = self._clock.now().to_msg()
        self._publisher.publish(message)
