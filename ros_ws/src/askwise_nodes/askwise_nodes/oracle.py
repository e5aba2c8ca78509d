"""A simulated operator: answers help requests with the simulator's teacher."""

import numpy as np
from askwise_msgs.msg import HelpRequest, HelpResponse
from askwise_msgs.srv import AskTeacher
from pydantic import Field
from rclpy.node import Node
from rclpy.task import Future

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.parameters import Parameters, declare
from askwise_nodes.plumbing.spinning import run_node
from askwise_sim import Oracle


class OracleParameters(Parameters):
    error_rate: float = Field(0.0, ge=0, le=1, description="Share of answers that are wrong on purpose.")
    seed: int = Field(0, description="Seeds the wrong answers.")


class OracleNode(Node):
    def __init__(self) -> None:
        super().__init__("oracle")
        self._oracle = Oracle(**declare(self, OracleParameters).model_dump())
        self._open: HelpRequest | None = None
        self._call: Future | None = None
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
        request = self._open
        if self._call and not self._call.done():
            self._teacher.remove_pending_request(self._call)
        if request and self._teacher.service_is_ready():
            question = AskTeacher.Request(run_id=request.run_id, step=request.step, candidates=request.candidates)
            self._call = self._teacher.call_async(question)
            self._call.add_done_callback(lambda call: self._answer(request, call.result()))

    def _answer(self, request: HelpRequest, reply: AskTeacher.Response) -> None:
        if self._open is None or request.id != self._open.id:
            return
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
