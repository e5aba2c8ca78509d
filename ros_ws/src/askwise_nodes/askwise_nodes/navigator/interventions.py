"""The services with which a person takes a trip over and hands it back."""

from collections.abc import Callable
from functools import partial

from askwise_msgs.srv import Instruct, SetPaused
from rclpy.node import Node
from std_srvs.srv import Trigger

from askwise import InputError
from askwise_nodes.navigator.trip_link import TripLink
from askwise_robot.trip.codes import Refusal
from askwise_robot.trip.machine import TripMachine
from askwise_robot.trip.wording import PAUSED_BY_OPERATOR, Refused

_Input = Callable[[TripMachine], None]


class Interventions:
    def __init__(self, node: Node, current: Callable[[], TripLink | None]) -> None:
        self._current = current
        node.create_service(Trigger, "pause", partial(self._trigger, lambda trip: trip.pause(PAUSED_BY_OPERATOR)))
        node.create_service(Trigger, "resume", partial(self._trigger, TripMachine.resume))
        node.create_service(SetPaused, "set_paused", self._set_paused)
        node.create_service(Instruct, "instruct", self._instruct)

    def _try(self, give: _Input, run_id: str = "") -> str:
        """Why it could not be done; empty if it was."""
        trip = self._current()
        try:
            if trip is None:
                raise Refused(Refusal.ENDED)
            if run_id not in ("", trip.facts.info.run_id):
                raise InputError("that trip is not the one under way.")
            with trip.machine() as machine:
                give(machine)
        except InputError as error:
            return str(error)
        return ""

    def _trigger(self, give: _Input, _: object, reply: Trigger.Response) -> Trigger.Response:
        reply.message = self._try(give)
        reply.success = not reply.message
        return reply

    def _set_paused(self, call: SetPaused.Request, reply: SetPaused.Response) -> SetPaused.Response:
        def give(machine: TripMachine) -> None:
            if call.paused:
                machine.pause(PAUSED_BY_OPERATOR, call.responder)
            else:
                machine.resume(call.responder)

        reply.reason = self._try(give, call.run_id)
        reply.accepted = not reply.reason
        return reply

    def _instruct(self, call: Instruct.Request, reply: Instruct.Response) -> Instruct.Response:
        reply.reason = self._try(lambda machine: machine.instruct(call.instruction, call.responder), call.run_id)
        reply.accepted = not reply.reason
        return reply
