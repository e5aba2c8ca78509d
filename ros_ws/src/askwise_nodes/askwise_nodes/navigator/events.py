"""An episode's record: its prediction sets and its events."""

from askwise_msgs import msg
from rclpy.node import Node
from std_msgs.msg import Header

from askwise_nodes.navigator import step_messages
from askwise_nodes.navigator.episode_run import EpisodeRun
from askwise_nodes.plumbing import qos
from askwise_robot.episode import Event


class Events:
    def __init__(self, node: Node) -> None:
        self._clock = node.get_clock()
        self._sets = node.create_publisher(msg.PredictionSet, "prediction_set", qos.RECORD)
        self._events = node.create_publisher(msg.EpisodeEvent, "episode_events", qos.RECORD)

    def __call__(self, run: EpisodeRun, event: Event) -> None:
        header, core = Header(stamp=self._clock.now().to_msg()), run.navigation
        if event == "started":
            self._events.publish(msg.EpisodeEvent(header=header, run=run.info, kind=msg.EpisodeEvent.STARTED))
        elif event == "decided" and core.current:
            self._sets.publish(step_messages.prediction_set(header, run.info, run.seen, core.current))
        elif event == "executed":
            self._events.publish(step_messages.executed_event(header, run.info, run.seen, core.steps[-1], run.response))
        elif event == "ended":
            ending = {"kind": msg.EpisodeEvent.ENDED, "step": len(core.steps), "outcome": step_messages.outcome(core)}
            self._events.publish(msg.EpisodeEvent(header=header, run=run.info, **ending))
