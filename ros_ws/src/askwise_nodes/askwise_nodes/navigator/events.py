"""A trip's record: its prediction sets and its events."""

from askwise_msgs import msg
from builtin_interfaces.msg import Time
from rclpy.node import Node
from std_msgs.msg import Header

from askwise_nodes.navigator import step_messages
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.surroundings import point_message
from askwise_policies.geometry import compose
from askwise_robot.trip import events
from askwise_robot.trip.steps import Step


class Events:
    def __init__(self, node: Node) -> None:
        self._clock = node.get_clock()
        self._sets = node.create_publisher(msg.PredictionSet, "prediction_set", qos.RECORD)
        self._events = node.create_publisher(msg.EpisodeEvent, "episode_events", qos.RECORD)
        self._answered_at = Time()

    def __call__(self, trip: TripFacts, event: events.Event) -> None:
        header = Header(stamp=self._clock.now().to_msg(), frame_id=trip.seen.header.frame_id)
        if isinstance(event, events.Decided):
            self._sets.publish(step_messages.prediction_set(header, trip, event.step))
            self._answered_at = Time()
            return
        if isinstance(event, events.Answered):
            self._answered_at = header.stamp
        if message := self._message(trip, event):
            message.header = header
            message.run = trip.info
            message.conditions = trip.conditions
            self._events.publish(message)

    def _message(self, trip: TripFacts, event: events.Event) -> msg.EpisodeEvent | None:
        kinds = msg.EpisodeEvent
        match event:
            case events.Started():
                return msg.EpisodeEvent(kind=kinds.STARTED)
            case events.Answered(step, None):
                return self._about(step, kinds.ANSWERED)
            case events.Answered(step, way) if way:
                place = compose(trip.origin, way.points[-1]) if way.points else pose_from_message(trip.seen.pose)
                message = self._about(step, kinds.POINTED)
                message.place = point_message(place)
                message.stop = way.stop
                return message
            case events.Executed(step):
                message = self._about(step, kinds.EXECUTED)
                message.path = trip.steps[-1].path
                return message
            case events.Paused(steps, reason, responder):
                return msg.EpisodeEvent(kind=kinds.PAUSED, step=steps, text=reason, responder=responder)
            case events.Resumed(steps, responder):
                return msg.EpisodeEvent(kind=kinds.RESUMED, step=steps, responder=responder)
            case events.Instructed(steps, instruction, responder):
                return msg.EpisodeEvent(kind=kinds.INSTRUCTED, step=steps, text=instruction, responder=responder)
            case events.Ended(steps=steps):
                return msg.EpisodeEvent(kind=kinds.ENDED, step=steps, outcome=step_messages.outcome(event))
        return None

    def _about(self, step: Step, kind: int) -> msg.EpisodeEvent:
        return msg.EpisodeEvent(
            kind=kind,
            step=step.number,
            observation_id=step.observation_id,
            proposed=step.decision.best,
            executed=-1 if step.action is None else step.action,
            source=step_messages.source(step),
            helped=step.source != "policy",
            responder=step.responder,
            answered_at=self._answered_at,
        )
