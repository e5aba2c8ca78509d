"""The navigator's side of the help protocol."""

from collections.abc import Callable

from askwise_msgs.msg import HelpRequest, HelpResponse
from askwise_msgs.srv import AnswerHelp
from rclpy.node import Node

from askwise.errors import InputError
from askwise_nodes.plumbing import qos


class HelpDesk:
    """Keeps `help_request` true, and passes answers to `accept`, which raises `InputError` to reject one."""

    def __init__(self, node: Node, accept: Callable[[HelpResponse], None]) -> None:
        self._log, self._accept = node.get_logger(), accept
        self._request: HelpRequest | None = None
        self._winner: tuple[str, str, object] = ("", "", None)  # the request, the responder and the answer
        self._publisher = node.create_publisher(HelpRequest, "help_request", qos.STATE)
        node.create_subscription(HelpResponse, "help_response", self._on_response, qos.EXCHANGE)
        node.create_service(AnswerHelp, "answer_help", self._on_call)

    @property
    def open_id(self) -> str:
        return self._request.id if self._request else ""

    def open(self, request: HelpRequest) -> None:
        self._request = request
        self._publisher.publish(request)

    def close(self, state: int, response: HelpResponse | None = None) -> None:
        request, self._request = self._request, None
        if request is not None:
            request.state = state
            if response is not None:
                request.answer, request.responder = (-1 if response.abort else response.action, response.responder)
            self._publisher.publish(request)

    def judge(self, request_id: str, responder: str, answer: object, accept: Callable[[], None]) -> str:
        """The reason for rejecting an answer of any kind; empty if it is accepted, now or before."""
        if (request_id, responder, answer) == self._winner:
            return ""
        try:
            if request_id and self._winner[0] == request_id:
                raise InputError(f"the request was already answered by {self._winner[1] or 'someone else'}.")
            accept()
        except InputError as error:
            self._log.warning(f"answer rejected: {error}")
            return str(error)
        self._winner = (request_id, responder, answer)
        return ""

    def _judge(self, response: HelpResponse) -> str:
        answer = (response.action, response.abort)
        return self.judge(response.request_id, response.responder, answer, lambda: self._accept(response))

    def _on_response(self, response: HelpResponse) -> None:
        self._judge(response)

    def _on_call(self, call: AnswerHelp.Request, reply: AnswerHelp.Response) -> AnswerHelp.Response:
        reply.reason = self._judge(call.response)
        reply.accepted = not reply.reason
        return reply
