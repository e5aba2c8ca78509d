"""The subscriptions and service clients for one robot."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from action_msgs.srv import CancelGoal
from askwise_msgs import msg, srv
from askwise_msgs.action import Navigate
from lifecycle_msgs.srv import ChangeState
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from rclpy.node import Node
from sensor_msgs.msg import BatteryState
from std_srvs.srv import Trigger

from askwise.errors import InputError
from askwise.io.text import one_line
from askwise.journal.messages import from_episode_event
from askwise.journal.pictures import jpeg
from askwise_nodes.console.board import Board
from askwise_nodes.console.places import Remembered
from askwise_nodes.console.scene import points
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.images import rgb_from_message

CANCEL = "navigate/_action/cancel_goal"
CHANGE_STATE = "navigator/change_state"
_SERVICES = {
    "answer_help": srv.AnswerHelp,
    "answer_patch": srv.AnswerPatch,
    "choose_place": srv.ChoosePlace,
    "correct_concepts": srv.CorrectConcepts,
    "edit_place": srv.EditPlace,
    "forget_obstacles": Trigger,
    "give_verdict": srv.GiveVerdict,
    "instruct": srv.Instruct,
    "point_at": srv.PointAt,
    "reveal_run": srv.RevealRun,
    "set_paused": srv.SetPaused,
    "set_zone": srv.SetZone,
    "turn_blind": Trigger,
    CANCEL: CancelGoal,
    CHANGE_STATE: ChangeState,
}
_REPORTING = ("driver", "recorder")  # the nodes whose latched status would outlive them on the page
_WATCHED = 5.0  # seconds for which the driver's map is followed once a page has asked for it
_LARGEST = (1920, 1920)  # pixels of a candidate's picture


class Line:
    def __init__(self, node: Node, board: Board, name: str) -> None:
        self._node = node
        self._board = board
        self._name = name
        self._prefix = name.rstrip("/")
        self.goals = ActionClient(node, Navigate, f"{self._prefix}/navigate")
        self._clients = {key: node.create_client(kind, f"{self._prefix}/{key}") for key, kind in _SERVICES.items()}
        self._ready: set[str] = set()  # services
        self._reachable_boot: str | None = None  # the navigator's, once we can answer it
        self._watching: list[Any] = []  # subscriptions
        self._watched_until = 0.0
        self._odometry: Odometry | None = None
        self._subscribe()

    def _subscribe(self) -> None:
        board, name = self._board, self._name
        for kind, topic, handle, profile in (
            (msg.Heartbeat, "heartbeat", self._on_heartbeat, qos.HEARTBEAT),
            (msg.HelpRequest, "help_request", self._on_request, qos.STATE),
            (msg.Explanation, "explanation", partial(board.explanation, name), qos.RECORD),
            (msg.DriftStatus, "drift_status", partial(board.status, name, "drift"), qos.STATE),
            (msg.GuaranteeStatus, "guarantee", partial(board.status, name, "guarantee"), qos.STATE),
            (msg.DriverStatus, "driver_status", partial(board.status, name, "driver"), qos.STATE),
            (
                msg.MemoryStatus,
                "memory_status",
                lambda status: board.status(name, "memory", Remembered(status)),
                qos.STATE,
            ),
            (msg.RecorderStatus, "recorder_status", partial(board.status, name, "recorder"), qos.STATE),
            (BatteryState, "battery_state", partial(board.battery, name), qos.SENSOR),
            (msg.SteeringStatus, "steering_status", partial(board.steering, name), qos.STATE),
            (msg.RunState, "run_state", partial(board.run_state, name), qos.STATE),
            (msg.Panorama, "panorama", partial(board.panorama, name), qos.STATE),
            (msg.Verdict, "verdicts", self._on_verdict, qos.RECORD),
            (msg.EpisodeEvent, "episode_events", self._on_event, qos.RECORD),
        ):
            receive = partial(self._receive, topic, handle)
            self._node.create_subscription(kind, f"{self._prefix}/{topic}", receive, profile)

    def call(self, service: str, request: Any) -> Any:
        """Gives rclpy's future."""
        if not self._clients[service].service_is_ready():
            raise InputError(f"this robot cannot do that now, as nothing serves {service}.")
        return self._clients[service].call_async(request)

    def find_services(self) -> None:
        """Each service takes a search of the whole ROS graph. The next `refresh` shows the result."""
        self._ready = {key for key, client in self._clients.items() if client.service_is_ready()}

    def refresh(self) -> None:
        absent = {node for node in _REPORTING if not self._node.count_publishers(f"{self._prefix}/{node}_status")}
        self._board.discovered(self._name, self._ready, absent)
        if self._watching and time.monotonic() > self._watched_until:
            while self._watching:
                self._node.destroy_subscription(self._watching.pop())
            self._odometry = None
            self._board.status(self._name, "live_map", None)

    def watch_map(self) -> None:
        """The driver draws its map only while someone subscribes."""
        self._watched_until = time.monotonic() + _WATCHED
        subscribe = self._node.create_subscription
        self._watching = self._watching or [
            subscribe(msg.Surroundings, f"{self._prefix}/surroundings", self._on_map, qos.STATE),
            subscribe(Odometry, f"{self._prefix}/odom", self._on_odometry, qos.SENSOR),
        ]

    def _on_odometry(self, odometry: Odometry) -> None:
        self._odometry = odometry

    def _on_map(self, surroundings: msg.Surroundings) -> None:
        """Where the base's odometry goes by another name, the map is shown without the robot."""
        state = msg.RunState(surroundings=surroundings)
        if self._odometry:
            state.header = self._odometry.header
            state.pose = self._odometry.pose.pose
        self._board.status(self._name, "live_map", state)

    def _receive(self, topic: str, handle: Callable[[Any], None], message: Any) -> None:
        try:
            handle(message)
        except InputError as error:
            text = f"a message of {self._name} on {topic} is not shown: {one_line(str(error))}"
            self._node.get_logger().warning(text, throttle_duration_sec=5.0)

    def _on_heartbeat(self, beat: msg.Heartbeat) -> None:
        """A robot is shown only once the way back to it is open."""
        if beat.boot_id != self._reachable_boot:
            if not self._clients["answer_help"].service_is_ready():
                return
            self._reachable_boot = beat.boot_id
            self.find_services()
            self.refresh()
        self._board.heartbeat(self._name, beat)

    def _on_request(self, request: msg.HelpRequest) -> None:
        pictures = {}
        for index, candidate in enumerate(request.candidates if request.state == msg.HelpRequest.OPEN else ()):
            try:
                if candidate.picture:
                    pictures[index] = jpeg(rgb_from_message(candidate.picture[0]), _LARGEST)
            except InputError as error:
                self._node.get_logger().warning(f"a picture from {self._name} is not shown: {error}")
        self._board.request(self._name, request, pictures)

    def _on_event(self, event: msg.EpisodeEvent) -> None:
        for entry in from_episode_event(event):
            self._board.record(self._name, entry)

    def _on_verdict(self, verdict: msg.Verdict) -> None:
        """A simulator is asked for the truth only now, so that it cannot sway the verdict."""
        self._board.verdict(self._name, verdict)

        def show(done: Any) -> None:
            reply = done.result()
            if not reply.error:
                truth = {"arrived": reply.arrived, "distance": min(1e6, reply.distance), "route": points(reply.route)}
                self._board.truth(self._name, verdict.run_id, truth)

        if self._clients["reveal_run"].service_is_ready():
            self.call("reveal_run", srv.RevealRun.Request(run_id=verdict.run_id)).add_done_callback(show)
