"""The latest trip as a person watches it."""

from askwise_msgs import msg
from geometry_msgs.msg import Point
from rclpy.node import Node
from std_msgs.msg import Header

from askwise_nodes.navigator import step_messages
from askwise_nodes.navigator.memory_messages import destination_label
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.surroundings import point_message
from askwise_policies.geometry import compose
from askwise_robot.trip import events
from askwise_robot.trip.steps import Step


class RunStates:
    def __init__(self, node: Node) -> None:
        self._clock = node.get_clock()
        self._publisher = node.create_publisher(msg.RunState, "run_state", qos.STATE)
        self._state = msg.RunState()

    def __call__(self, trip: TripFacts, event: events.Event) -> None:
        if isinstance(event, events.Started):
            self._state = msg.RunState(boot_id=trip.boot_id, run_id=trip.info.run_id)
        state = self._state
        match event:
            case events.Decided(step):
                state.asks += step.cause is not None
                state.way = _way_after(trip, step)
                state.observation_id = step.observation_id
                state.pose = trip.seen.pose
                state.surroundings = trip.surroundings
                state.destination = destination_label(trip, step)
                state.views = step_messages.captions(trip.seen)
            case events.Answered(step):
                state.destination = destination_label(trip, step)
                state.way = _way_after(trip, step)
            case events.Paused(reason=reason):
                state.paused = state.taken_over = True
                state.pause_reason = reason
                state.way = []
            case events.Instructed():
                state.taken_over = True
                state.way = []
            case events.Discarded():
                state.way = []
            case events.Resumed() | events.Ended():
                state.paused = False
                state.pause_reason = ""
                state.way = []
        if isinstance(event, events.Instructed | events.Ended):
            state.destination = ""
        state.header = Header(stamp=self._clock.now().to_msg(), frame_id=trip.seen.header.frame_id)
        state.instruction = trip.instruction
        state.steps = trip.steps
        self._publisher.publish(state)


def _way_after(trip: TripFacts, step: Step) -> list[Point]:
    points = step.leg.rest.points if step.leg and step.leg.rest else ()
    return [point_message(compose(trip.origin, point)) for point in points]
