"""The navigator's side of "Did it arrive?"."""

from collections import OrderedDict

from askwise_msgs.msg import Verdict
from askwise_msgs.srv import GiveVerdict
from rclpy.node import Node

from askwise_nodes.navigator.memory_link import MemoryLink
from askwise_nodes.navigator.steering_link import SteeringLink
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing import qos
from askwise_robot.trip.events import Ended, Event

_REMEMBERED = 1000  # episodes. Steering remembers all of its own


class Verdicts:
    def __init__(self, node: Node, steering: SteeringLink, memory: MemoryLink) -> None:
        self._clock = node.get_clock()
        self._steering = steering
        self._memory = memory
        self._taken_over: OrderedDict[str, bool] = OrderedDict()  # of the episodes that have ended
        self._publisher = node.create_publisher(Verdict, "verdicts", qos.RECORD)
        node.create_service(GiveVerdict, "give_verdict", self._on_call)

    def __call__(self, trip: TripFacts, event: Event) -> None:
        if isinstance(event, Ended):
            self._taken_over[trip.info.run_id] = event.taken_over
            if len(self._taken_over) > _REMEMBERED:
                self._taken_over.popitem(last=False)

    def _on_call(self, call: GiveVerdict.Request, reply: GiveVerdict.Response) -> GiveVerdict.Response:
        verdict = call.verdict
        run_id = verdict.run_id = verdict.run_id or next(reversed(self._taken_over), "")
        taught = self._memory.verdict(run_id, verdict.arrived)
        reply.accepted = self._steering.verdict(run_id, verdict.arrived) or taught or run_id in self._taken_over
        if reply.accepted:
            verdict.header.stamp, verdict.taken_over = self._clock.now().to_msg(), self._taken_over.get(run_id, False)
            self._publisher.publish(verdict)
        elif run_id:
            reply.reason = f"{run_id!r} is not a trip that this navigator knows to have ended."
        else:
            reply.reason = "no trip has ended since this navigator started. Name an earlier one by its run_id."
        return reply
