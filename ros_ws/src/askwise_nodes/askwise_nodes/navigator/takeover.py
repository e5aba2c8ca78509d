"""Taking a trip over and handing it back: by the services, or because the driver finds that someone else drives."""

from collections.abc import Callable
from functools import partial

from askwise_msgs.srv import Instruct
from diagnostic_msgs.msg import KeyValue
from rclpy.node import Node
from std_msgs.msg import Float64
from std_srvs.srv import Trigger

from askwise import InputError
from askwise_nodes.navigator.episode_run import EpisodeRun
from askwise_nodes.plumbing import qos
from askwise_robot.episode import Outcome


class Takeover:
    def __init__(self, node: Node, current: Callable[[], EpisodeRun | None]) -> None:
        self._current, self._driver = current, 0.0
        node.create_service(Trigger, "pause", partial(self._trigger, lambda run: run.pause("an operator paused it")))
        node.create_service(Trigger, "resume", partial(self._trigger, EpisodeRun.resume))
        node.create_service(Instruct, "instruct", self._instruct)
        node.create_subscription(KeyValue, "driver_event", self._on_driver_event, qos.EXCHANGE)
        node.create_subscription(Float64, "driver_boot", self._on_driver_boot, qos.STATE)

    def _try(self, act: Callable[[EpisodeRun], None], run_id: str = "") -> str:
        """Why it could not be done; empty if it was."""
        run = self._current()
        if run is None or not run.going():
            return "no episode is under way."
        if run_id not in ("", run.info.run_id):
            return "that episode is not the one under way."
        try:
            act(run)
        except InputError as error:
            return str(error)
        return ""

    def _trigger(self, act: Callable[[EpisodeRun], None], _: object, reply: Trigger.Response) -> Trigger.Response:
        reply.message = self._try(act)
        reply.success = not reply.message
        return reply

    def _instruct(self, call: Instruct.Request, reply: Instruct.Response) -> Instruct.Response:
        reply.reason = self._try(lambda run: run.instruct(call.instruction, call.responder), call.run_id)
        reply.accepted = not reply.reason
        return reply

    def _on_driver_event(self, event: KeyValue) -> None:
        if event.key == "estop":
            self._try(partial(_halt, event.value))
        elif event.key == "halted" and (run := self._current()) and run.paused:  # any other is refused its next motion
            self._try(partial(_halt, "the emergency stop was pressed in this episode"), event.value)
        elif event.key == "taken_over":
            self._try(lambda run: run.pause(event.value))

    def _on_driver_boot(self, boot: Float64) -> None:
        """A new driver may be discovered late, during an episode that only began after it had started."""
        earlier, self._driver, run = self._driver, boot.data, self._current()
        if earlier not in (0.0, boot.data) and run and run.began < boot.data:
            self._try(EpisodeRun.on_new_driver)


def _halt(why: str, run: EpisodeRun) -> None:
    run.end(Outcome.MOTION_FAILED if run.seen else Outcome.OBSERVATION_FAILED, why)
