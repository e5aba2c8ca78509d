"""A simulated operator: answers help requests with the simulator's teacher."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from askwise_msgs.msg import HelpRequest, HelpResponse
from askwise_msgs.srv import AskPlace, AskTeacher, PointAt
from pydantic import Field
from rclpy.client import Client
from rclpy.node import Node
from rclpy.task import Future

from askwise.conditions import Answers
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.parameters import Parameters, declare
from askwise_nodes.plumbing.spinning import run_node
from askwise_robot.pointing.ways import REACH
from askwise_sim import Oracle

_PLANNING = 10.0  # seconds


class OracleParameters(Parameters):
    error_rate: float = Field(0.0, ge=0, le=1, description="Share of answers that are wrong on purpose.")
    seed: int = Field(0, description="Seeds the wrong answers.")
    answers: Answers = Field("step", description="step picks one candidate, and place points at a place in sight.")
    reach: float = Field(REACH, gt=0, le=20, description="Metres of way to such a place, at most.")


class OracleNode(Node):
    def __init__(self) -> None:
        super().__init__("oracle")
        self._oracle = Oracle(**declare(self, OracleParameters).model_dump())
        self._open: HelpRequest | None = None
        self._call: tuple[Client, Future] | None = None
        self._no_place = ""  # the request for which no place will do
        self._places, self._pointer = self.create_client(AskPlace, "ask_place"), self.create_client(PointAt, "point_at")
        self._called_at = 0.0
        self._teacher = self.create_client(AskTeacher, "teacher")
        self._responses = self.create_publisher(HelpResponse, "help_response", qos.EXCHANGE)
        self.create_subscription(HelpRequest, "help_request", self._on_request, qos.STATE)
        # A latched request can arrive before the way back is connected, so it is answered until it closes.
        self._retry = self.create_timer(0.5, self._consult)
        publish_diagnostics(self, self._health)

    def _health(self) -> Health:
        return Health("OK", "ready") if self._teacher.service_is_ready() else Health("WARN", "no simulator is there")

    def _on_request(self, request: HelpRequest) -> None:
        self._open = request if request.state == HelpRequest.OPEN else None
        self._retry.reset()
        self._consult()

    def _consult(self) -> None:
        if not (request := self._open):
            return
        oracle, at = self._oracle, {"run_id": request.run_id, "step": request.step}
        if oracle.answers == "place" and request.id != self._no_place:
            question = AskPlace.Request(**at, reach=oracle.reach, error_rate=oracle.error_rate, seed=oracle.seed)
            self._ask(self._places, question, request, self._point)
        else:
            self._ask(self._teacher, AskTeacher.Request(**at, candidates=request.candidates), request, self._answer)

    def _ask(self, client: Client, question: Any, request: HelpRequest, then: Callable[[Any, Any], None]) -> None:
        """One call at a time, whose reply counts only while the request is open."""
        if self._call and not self._call[1].done():
            if self._call[0] is not self._teacher and time.monotonic() < self._called_at + _PLANNING:
                return
            self._call[0].remove_pending_request(self._call[1])
        if client.service_is_ready():
            self._call, self._called_at = (client, client.call_async(question)), time.monotonic()
            self._call[1].add_done_callback(
                lambda call: then(request, call.result()) if self._open and self._open.id == request.id else None
            )

    def _point(self, request: HelpRequest, reply: AskPlace.Response) -> None:
        if not reply.place:
            return self._pick_instead(request)
        place, answer = reply.place[0], PointAt.Request(request_id=request.id, stop=reply.stop, responder="oracle")
        answer.kind, answer.viewpoint = answer.VIEWPOINT if place.id else answer.POSITION, place.id
        answer.position = place.position
        self._ask(self._pointer, answer, request, self._pointed)

    def _pointed(self, request: HelpRequest, reply: PointAt.Response) -> None:
        if not reply.accepted:
            self._pick_instead(request)

    def _pick_instead(self, request: HelpRequest) -> None:
        self._no_place = request.id
        self._consult()

    def _answer(self, request: HelpRequest, reply: AskTeacher.Response) -> None:
        probabilities, valid = np.array(request.probabilities), np.array(request.valid)
        action = None
        if reply.error:
            self.get_logger().warning(f"aborting, as the teacher cannot tell: {reply.error}")
        else:
            action = self._oracle.answer(request.episode, request.step, list(reply.right), probabilities, valid)
        response = HelpResponse(request_id=request.id, abort=action is None, responder="oracle")
        response.header.stamp, response.action = (self.get_clock().now().to_msg(), -1 if action is None else action)
        self._responses.publish(response)


def main() -> None:
    run_node(OracleNode)
