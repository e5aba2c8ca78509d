"""Send a robot off from a script, follow its trip and answer it."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any

import rclpy
from askwise_msgs import msg, srv
from askwise_msgs.action import Navigate
from geometry_msgs.msg import Point
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor

from askwise.errors import InputError
from askwise_nodes.plumbing import qos

__all__ = ["RobotClient"]
_TICK = 0.05  # seconds
_SERVICES: dict[str, Any] = {
    "answer_help": srv.AnswerHelp,
    "point_at": srv.PointAt,
    "instruct": srv.Instruct,
    "give_verdict": srv.GiveVerdict,
    "set_paused": srv.SetPaused,
}


class RobotClient(AbstractContextManager["RobotClient"]):
    """Sends a robot on trips from a script. It needs no `rclpy.init`.

    Leaving its `with` block cancels a trip that is under way. Whatever the navigator refuses raises `InputError`, with
    the reason.

    Args:
        namespace: The namespace of the robot's navigator.
        responder: Your name in the robot's journal.
        timeout: After this many seconds without a sign of the navigator, a call raises `TimeoutError`.
    """

    def __init__(self, namespace: str = "", responder: str = "script", timeout: float = 30.0) -> None:
        self.feedback: Navigate.Feedback | None = None  # the trip's phase, step and asks, as last heard
        self._responder, self._timeout, self._context = responder, timeout, rclpy.Context()
        self._context.init(args=[])
        self._node = node = rclpy.create_node(f"client_{id(self):x}", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        # Made ahead of their use, because a server drops its reply to a client that it has not yet discovered.
        self._services = {name: node.create_client(kind, name) for name, kind in _SERVICES.items()}
        self._navigate = ActionClient(node, Navigate, "navigate")
        self._goal: Any = None
        self._result: Any = None
        self._request, self._offered, self._silence = msg.HelpRequest(), "", 0.0
        node.create_subscription(msg.HelpRequest, "help_request", lambda one: setattr(self, "_request", one), qos.STATE)
        node.create_subscription(msg.Heartbeat, "heartbeat", self._on_heartbeat, qos.HEARTBEAT)
        self._beat, self._boot = msg.Heartbeat(), ""

    def go(self, instruction: str, episode: str = "", scene: str = "", route: str = "", max_steps: int = 0) -> None:
        """Start a trip, and return at once.

        Args:
            instruction: What the robot is told.
            episode: A name for the trip's episode. A simulator runs the episode of that name.
            scene: The building's name, for the journal.
            route: The route's name, for the journal.
            max_steps: The step limit. With 0, the navigator's own applies.
        """
        self._until(self._navigate.server_is_ready, patient=False)
        wanted = Navigate.Goal(instruction=instruction, episode=episode, scene=scene, route=route, max_steps=max_steps)
        self.feedback = None
        goal = self._await(self._navigate.send_goal_async(wanted, lambda one: setattr(self, "feedback", one.feedback)))
        if not goal.accepted:
            raise InputError("the navigator refused the trip: it is busy or inactive, or the instruction is empty.")
        self._goal, self._result, self._boot = goal, goal.get_result_async(), ""

    def done(self) -> bool:
        """Whether the trip has ended. It waits a moment for news, so it can be called in a loop."""
        end = time.monotonic() + _TICK
        self._until(lambda: self._ended() or time.monotonic() > end)
        return self._ended()

    def requests(self) -> Iterator[msg.HelpRequest]:
        """Yield each request for help once, until the trip ends.

        Those that you leave unanswered stay open for others.
        """
        while True:
            self._until(lambda: self._ended() or self._is_new(self._request))
            if self._ended():
                return
            self._offered = self._request.id
            yield self._request

    def answer(self, request: msg.HelpRequest, action: int) -> None:
        """Answer a `request` with the candidate whose index is `action`."""
        response = msg.HelpResponse(request_id=request.id, action=int(action), responder=self._responder)
        self._call("answer_help", response=response)

    def point(self, request: msg.HelpRequest, place: tuple[float, float] | str, stop: bool = False) -> None:
        """Answer a request by pointing at a place.

        Args:
            request: The open request.
            place: Metres ahead and to the left, or the name of a viewpoint in sight.
            stop: Whether the trip ends there.
        """
        where: dict[str, Any] = {"kind": srv.PointAt.Request.VIEWPOINT, "viewpoint": place}
        if not isinstance(place, str):
            where = {"kind": srv.PointAt.Request.POSITION, "position": Point(x=float(place[0]), y=float(place[1]))}
        self._call("point_at", request_id=request.id, stop=stop, responder=self._responder, **where)

    def instruct(self, instruction: str) -> None:
        """Make the robot follow a new `instruction` from where it stands."""
        self._call("instruct", instruction=instruction, responder=self._responder)

    def pause(self) -> None:
        """Stop the robot until `resume` is called."""
        self._call("set_paused", paused=True, responder=self._responder)

    def resume(self) -> None:
        """Let a paused trip go on."""
        self._call("set_paused", paused=False, responder=self._responder)

    def cancel(self) -> Navigate.Result:
        """End the trip, and wait until it has ended."""
        if not self._ended():
            self._goal.cancel_goal_async()
        return self.result()

    def result(self) -> Navigate.Result:
        """Wait for the trip to end, and return its `outcome`, `steps`, `asks` and `guarantee`."""
        self._until(self._ended)
        return self._result.result().result

    def verdict(self, arrived: bool) -> None:
        """Say whether the robot `arrived` at the right place. Steering and memory learn from that."""
        verdict = msg.Verdict(run_id=self.result().run_id, arrived=bool(arrived), responder=self._responder)
        self._call("give_verdict", verdict=verdict)

    def close(self) -> None:
        """Cancel any trip that is under way, and release the connection."""
        if not self._context.ok():
            return
        try:
            if self._result and not self._result.done():
                with suppress(TimeoutError):
                    self.cancel()
        finally:
            self._executor.shutdown()
            self._navigate.destroy()
            self._node.destroy_node()
            self._context.shutdown()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ended(self) -> bool:
        if self._result is None:
            raise InputError("no trip was started. Call go first.")
        return bool(self._result.done())

    def _is_new(self, request: msg.HelpRequest) -> bool:
        """A latched request can outlive its navigator, so it counts only while the heartbeat names it."""
        return bool(request.state == msg.HelpRequest.OPEN and self._offered != request.id == self._beat.request_id)

    def _on_heartbeat(self, beat: msg.Heartbeat) -> None:
        self._beat = beat
        if beat.run_id and not self._boot:
            self._boot = beat.boot_id
        # A navigator that was restarted has never heard of the trip, and will send no result.
        if self._result is None or self._result.done() or self._boot in ("", beat.boot_id):
            self._silence = 0.0

    def _until(self, condition: Callable[[], bool], patient: bool = True) -> None:
        """Spin until `condition` holds. With `patient`, it waits for as long as the navigator's heartbeat comes."""
        deadline = time.monotonic() + (math.inf if patient else self._timeout)
        while not condition():
            began = time.monotonic()
            self._executor.spin_once(timeout_sec=_TICK)
            self._silence += time.monotonic() - began  # time that the script spends elsewhere does not count
            if self._silence > self._timeout or began > deadline:
                self._silence, where = 0.0, self._node.get_namespace()
                raise TimeoutError(f"the navigator in {where} did not answer within {self._timeout:g} s.")

    def _await(self, future: Any) -> Any:
        self._until(future.done, patient=False)
        return future.result()

    def _call(self, name: str, /, **fields: Any) -> None:
        client, kind = self._services[name], _SERVICES[name]
        self._until(client.service_is_ready, patient=False)
        reply = self._await(client.call_async(kind.Request(**fields)))
        if not reply.accepted:
            raise InputError(f"{name} was refused: {reply.reason}")
