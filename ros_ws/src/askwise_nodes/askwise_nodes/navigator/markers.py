"""The candidates and the prediction set, drawn for RViz."""

from askwise_msgs import msg
from geometry_msgs.msg import Point, Vector3
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message, pose_message
from askwise_policies import Pose
from askwise_policies.geometry import compose
from askwise_robot.trip.events import Decided, Discarded, Ended, Event
from askwise_robot.trip.steps import Step

_ACTING, _ASKING, _LEFT_OUT = (0.1, 0.7, 0.3, 1.0), (1.0, 0.6, 0.0, 1.0), (0.6, 0.6, 0.6, 0.5)
_ARROW = 0.4  # metres


class Markers:
    """Drawing is put off until `refresh` finds someone watching, so it adds nothing to a decision's latency."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(MarkerArray, "markers", qos.STATE)
        self._shown: tuple[msg.Observation, Step] | None = None
        self._drawn = True

    def __call__(self, trip: TripFacts, event: Event) -> None:
        if isinstance(event, Decided | Discarded | Ended):
            self._shown = (trip.seen, event.step) if isinstance(event, Decided) else None
            self._drawn = False

    def refresh(self) -> None:
        if not self._drawn and self._publisher.get_subscription_count():
            drawing = _draw(*self._shown) if self._shown else []
            self._publisher.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL), *drawing]))
            self._drawn = True


def _draw(seen: msg.Observation, step: Step) -> list[Marker]:
    """An arrow where each move ends, a disc for STOP, and a label for each."""
    header, origin, decision = Header(frame_id=seen.header.frame_id), pose_from_message(seen.pose), step.decision
    markers = []
    for index, candidate in enumerate(step.candidates):
        if not decision.valid[index]:
            continue
        in_set = index in decision.actions
        red, green, blue, alpha = (_ASKING if decision.ask else _ACTING) if in_set else _LEFT_OUT
        common = {"header": header, "id": index, "color": ColorRGBA(r=red, g=green, b=blue, a=alpha)}
        end = origin if candidate.stop else compose(origin, candidate.path[-1])
        shape = Marker(ns="set" if in_set else "others", pose=pose_message(end), **common)
        shape.type = Marker.CYLINDER if candidate.stop else Marker.ARROW
        shape.scale = Vector3(x=0.2, y=0.2, z=0.02) if candidate.stop else Vector3(x=_ARROW, y=0.04, z=0.04)
        label = Marker(ns="labels", type=Marker.TEXT_VIEW_FACING, scale=Vector3(z=0.08), **common)
        tip = compose(end, Pose(0.0 if candidate.stop else _ARROW, 0.0, 0.15 + 0.1 * (index % 4)))
        label.pose.position = Point(x=float(tip.x), y=float(tip.y), z=float(tip.z))
        label.text = f"{index}: {candidate.label} ({decision.probabilities[index]:.2f})"
        markers += [shape, label]
    return markers
