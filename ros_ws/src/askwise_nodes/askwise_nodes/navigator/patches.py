"""Answers about a patch of floor that the robot could not see. The driver keeps each as a zone."""

from askwise_msgs import msg
from askwise_msgs.srv import AnswerPatch, SetZone
from rclpy.node import Node

from askwise import InputError
from askwise_nodes.navigator.help_requests import HelpRequests
from askwise_nodes.plumbing.surroundings import corner_messages


class Patches:
    def __init__(self, node: Node, requests: HelpRequests) -> None:
        self._requests = requests
        self._driver = node.create_client(SetZone, "set_zone")
        node.create_service(AnswerPatch, "answer_patch", self._on_call)

    def _on_call(self, call: AnswerPatch.Request, reply: AnswerPatch.Response) -> AnswerPatch.Response:
        reply.reason = self._requests.judge(call.request_id, call.responder, call, lambda: self._take(call))
        reply.accepted = not reply.reason
        return reply

    def _take(self, call: AnswerPatch.Request) -> None:
        with self._requests.trip(call.request_id).machine() as machine:
            if machine.open_request(call.request_id).patch and not self._driver.service_is_ready():
                raise InputError("no driver serves set_zone, so the answer cannot be kept. Try again.")
            corners = corner_messages(machine.answer_patch(call.request_id))
            kind = msg.Zone.CLEAR if call.clear else msg.Zone.KEEP_OUT
            zone = msg.Zone(id=f"patch {call.request_id}", kind=kind, corners=corners)
            self._driver.call_async(SetZone.Request(zone=zone))
