"""The navigator's side of the help protocol."""

from collections import deque
from collections.abc import Callable

from askwise_msgs.msg import HelpRequest, HelpResponse
from askwise_msgs.srv import AnswerHelp
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import Header

from askwise.errors import InputError
from askwise.io.text import one_line
from askwise_nodes.navigator import step_messages
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.navigator.trip_link import TripLink
from askwise_nodes.plumbing import qos
from askwise_robot.trip import events
from askwise_robot.trip.codes import Outcome, Refusal
from askwise_robot.trip.steps import Step
from askwise_robot.trip.wording import Refused

_WINNERS_HELD = 100


class HelpRequests:
    """Keeps `help_request` true to the trip's events, and passes answers to the trip under way."""

    def __init__(self, node: Node, current: Callable[[], TripLink | None]) -> None:
        self._log = node.get_logger()
        self._clock = node.get_clock()
        self._current = current
        self.open: HelpRequest | None = None
        self._winners = deque[tuple[str, str, object]](maxlen=_WINNERS_HELD)  # each a request, responder and answer
        self._publisher = node.create_publisher(HelpRequest, "help_request", qos.STATE)
        node.create_subscription(HelpResponse, "help_response", self._on_response, qos.EXCHANGE)
        node.create_service(AnswerHelp, "answer_help", self._on_call)

    def __call__(self, trip: TripFacts, event: events.Event) -> None:
        match event:
            case events.Decided(step) if step.cause:
                self._publish_open(trip, step)
            case events.Answered(step) if self.open:
                self.open.answer = -1 if step.action is None else step.action
                self.open.responder = step.responder
                self._close(HelpRequest.ANSWERED)
            case events.Ended(outcome=Outcome.HELP_TIMEOUT):
                self._close(HelpRequest.EXPIRED)
            case events.Discarded() | events.Ended():
                self._close(HelpRequest.CANCELLED)

    def trip(self, request_id: str) -> TripLink:
        """The one to which an answer goes. Raises `Refused` if there is none."""
        trip = self._current()
        if trip is None:
            raise Refused(Refusal.NOT_OPEN)
        return trip

    def judge(self, request_id: str, responder: str, answer: object, accept: Callable[[], None]) -> str:
        """The reason for rejecting an answer of any kind; empty if it is accepted, now or before."""
        if (request_id, responder, answer) in self._winners:
            return ""
        try:
            for answered, winner, _ in self._winners:
                if answered == request_id:
                    raise InputError(f"the request was already answered by {one_line(winner) or 'someone else'}.")
            accept()
        except InputError as error:
            self._log.warning(f"answer rejected: {one_line(str(error))}")
            return str(error)
        self._winners.append((request_id, responder, answer))
        return ""

    def _publish_open(self, trip: TripFacts, step: Step) -> None:
        now = self._clock.now()
        self.open = step_messages.help_request(
            Header(stamp=now.to_msg(), frame_id=trip.seen.header.frame_id), trip, step
        )
        if trip.help_timeout:
            self.open.deadline = (now + Duration(seconds=trip.help_timeout)).to_msg()
        self._publisher.publish(self.open)

    def _close(self, state: int) -> None:
        request, self.open = self.open, None
        if request is not None:
            request.state = state
            self._publisher.publish(request)

    def _judge(self, response: HelpResponse) -> str:
        def accept() -> None:
            with self.trip(response.request_id).machine() as machine:
                machine.answer(response.request_id, None if response.abort else response.action, response.responder)

        return self.judge(response.request_id, response.responder, (response.action, response.abort), accept)

    def _on_response(self, response: HelpResponse) -> None:
        self._judge(response)

    def _on_call(self, call: AnswerHelp.Request, reply: AnswerHelp.Response) -> AnswerHelp.Response:
        reply.reason = self._judge(call.response)
        reply.accepted = not reply.reason
        return reply
