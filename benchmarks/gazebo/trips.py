"""Trips of the simulated robot, through the nodes that turtlebot3.launch.yaml lists."""

import math
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rclpy
from askwise_msgs.action import Navigate
from askwise_msgs.msg import HelpRequest, HelpResponse, RunState, Verdict
from askwise_msgs.srv import AnswerHelp, GiveVerdict, PointAt
from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from askwise import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message, pose_message
from askwise_nodes.plumbing.feeds import Feed, stamp_of
from askwise_nodes.plumbing.images import rgb_from_message
from askwise_nodes.plumbing.processes import stop_nodes
from askwise_policies.geometry import Pose, compose, distance
from askwise_robot.trip.codes import Outcome
from benchmarks.gazebo.house import ARRIVAL, Errand, House
from benchmarks.gazebo.simulated_operator import best_candidate, places_to_point_at
from ros.launch_files import commands

_PATIENCE = 300.0  # seconds for anything but a trip, which the navigator's own time-outs end
_APART = 1.0  # seconds without contact between two collisions
_FRAME_PERIOD = 1.5  # simulated seconds
_UNDERSTOOD = 0.3  # metres between the place that the operator means and the one that the robot would go to


class Moment(NamedTuple):
    seconds: float
    pose: Pose
    picture: np.ndarray
    pointed: Pose | None  # the place, if the operator pointed just now


@dataclass
class TripRecord:
    errand: Errand
    helped: bool
    moments: list[Moment] = field(default_factory=list)
    touched: list[str] = field(default_factory=list)  # one model for each collision
    arrived: bool = False
    outcome: str = ""
    asks: int = 0
    metres_left: float = math.nan
    seconds: float = 0.0


class Trial:
    """`arguments` are the launch file's. The simulator's command must also publish the ground truth."""

    def __init__(self, simulator: str, house: House, arguments: Mapping[str, str], folder: Path) -> None:
        self._house, self._folder, self._node = house, folder, rclpy.create_node("trial")
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(node := self._node)
        self._truth = Feed(node, PoseStamped, "/ground_truth/pose", time.monotonic)
        self._odometry = Feed(node, Odometry, arguments.get("odom", "odom"), time.monotonic)
        self._camera = Feed(node, Image, arguments.get("image", "camera/image"), time.monotonic)
        self._place = node.create_publisher(PoseStamped, "/ground_truth/set_pose", qos.EXCHANGE)
        self._navigate = ActionClient(node, Navigate, "navigate")
        services = {
            "answer_help": AnswerHelp,
            "point_at": PointAt,
            "give_verdict": GiveVerdict,
            "forget_obstacles": Trigger,
        }
        self._services = {name: node.create_client(kind, name) for name, kind in services.items()}
        self._request, self._state, self._contacts = HelpRequest(), RunState(), list[Header]()
        node.create_subscription(HelpRequest, "help_request", lambda one: setattr(self, "_request", one), qos.STATE)
        node.create_subscription(RunState, "run_state", lambda one: setattr(self, "_state", one), qos.STATE)
        node.create_subscription(Header, "/ground_truth/contact", self._contacts.append, 100)
        listed = commands("turtlebot3.launch.yaml", **{"use_sim_time": "true", "console": "false", **arguments})
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._wanted = {"simulator": shlex.split(simulator), **listed}

    def start(self) -> None:
        (self._folder / "operator.log").write_text("")
        for name, command in self._wanted.items():
            with (self._folder / f"{name}.log").open("wb") as log:
                try:
                    self._processes[name] = subprocess.Popen(command, stdout=log, stderr=log)
                except OSError as error:
                    raise InputError(f"the {name} could not be started: {error}.") from None
        feeds = self._truth, self._odometry, self._camera
        self._until(lambda: all(feed.heard_at > 0 for feed in feeds), "/ground_truth/pose, odom and the camera")
        self._until(self._navigate.server_is_ready, "the navigator")

    def close(self) -> None:
        simulator = self._processes.pop("simulator", None)
        stop_nodes(*self._processes.values())
        if simulator:
            simulator.send_signal(signal.SIGTERM)
            simulator.wait()

    def run(self, errand: Errand, helped: bool) -> TripRecord:
        """Unless it is `helped`, each request is answered with the policy's own choice, and a stuck robot gives up."""
        self._go_to_start(errand)
        trip, began, handled = TripRecord(errand, helped), self._now(), self._request.id
        self._contacts.clear()
        goal = Navigate.Goal(instruction=errand.instruction, scene="gazebo", route=f"{errand.start} to {errand.goal}")
        if not (handle := self._result(self._navigate.send_goal_async(goal))).accepted:
            raise InputError(f"the navigator rejected a goal. Its log is in {self._folder}.")
        ending = handle.get_result_async()
        while not ending.done():
            self._spin()
            request, pointed = self._request, None
            if request.state == HelpRequest.OPEN and handled != request.id:
                handled, pointed = request.id, self._answer(request, trip)
            if pointed or not trip.moments or self._now() - began > trip.moments[-1].seconds + _FRAME_PERIOD:
                trip.moments.append(
                    Moment(self._now() - began, self._pose(), rgb_from_message(self._camera.read()), pointed)
                )
            if self._state.paused:  # nobody is here to resume it
                trip.outcome = f"paused: {self._state.pause_reason}"
                self._result(handle.cancel_goal_async())
                self._until(ending.done, "the trip's end")
        self._judge(trip, ending.result().result, began)
        return trip

    def _judge(self, trip: TripRecord, result: Any, began: float) -> None:
        trip.seconds, trip.asks = self._now() - began, result.asks
        trip.metres_left, trip.outcome = (
            self._house.metres(self._pose(), trip.errand.goal),
            trip.outcome or result.outcome.message,
        )
        trip.arrived = result.outcome.code == Outcome.STOPPED.value and trip.metres_left <= ARRIVAL
        last = -math.inf
        for contact in self._contacts:
            if (now := contact.stamp.sec + contact.stamp.nanosec / 1e9) > last + _APART:
                trip.touched.append(contact.frame_id)
            last = now
        if trip.helped:
            verdict = Verdict(run_id=result.run_id, arrived=trip.arrived, responder="ground truth")
            self._call("give_verdict", GiveVerdict.Request(verdict=verdict))

    def _answer(self, request: HelpRequest, trip: TripRecord) -> Pose | None:
        """Returns the place that the operator pointed at, if any."""
        # A request is in the heading that the robot arrived with, and it has turned since to look round.
        turned_back = pose_from_message(request.pose).relative_to(pose_from_message(self._odometry.read().pose.pose))
        robot, goal, action = compose(self._pose(), turned_back), trip.errand.goal, None
        if trip.helped:
            for place, stop in places_to_point_at(self._house, robot, goal, request.reach):
                pointing = PointAt.Request(request_id=request.id, position=Point(x=place.x, y=place.y), stop=stop)
                pointing.responder, pointing.preview = "simulated operator", True
                shown, meant = self._call("point_at", pointing), compose(pose_from_message(request.pose), place)
                if shown.accepted and distance(Pose(shown.way[-1].x, shown.way[-1].y), meant) < _UNDERSTOOD:
                    pointing.preview = False
                    self._call("point_at", pointing)
                    self._log(request, robot, f"pointed at {place.x:.2f}, {place.y:.2f}" + " to stop" * stop)
                    return compose(robot, place)
            ends = [pose_from_message(one.path[-1]) if one.path else None for one in request.candidates]
            action = best_candidate(self._house, robot, goal, ends)
        elif request.cause in (HelpRequest.UNSURE, HelpRequest.EVERY_STEP, HelpRequest.PACING):
            action = request.best
        self._log(request, robot, "gave up" if action is None else f"chose {request.candidates[action].label}")
        response = HelpResponse(request_id=request.id, abort=action is None, action=-1 if action is None else action)
        response.responder = "simulated operator"
        self._call("answer_help", AnswerHelp.Request(response=response))
        return None

    def _log(self, request: HelpRequest, robot: Pose, answer: str) -> None:
        with (self._folder / "operator.log").open("a") as log:
            where = f"at {robot.x:.2f}, {robot.y:.2f}, heading {robot.yaw:.2f}"
            print(f"{self._now():.0f} s, {where}: {request.reason}; {answer}", file=log)

    def _go_to_start(self, errand: Errand) -> None:
        """The robot is carried there, unless its last trip brought it."""
        if self._house.metres(self._pose(), errand.start) > ARRIVAL:
            place = self._house.places[errand.start]
            pose = Pose(place.x, place.y, 0.0, place.yaw)
            self._until(self._place.get_subscription_count, "/ground_truth/set_pose")
            self._place.publish(PoseStamped(pose=pose_message(pose)))
            self._until(lambda: distance(self._pose(), pose) < 0.05, "the robot at its start")
            settled = self._now() + 1
            self._until(lambda: self._now() > settled, "simulated time")
            self._call("forget_obstacles", Trigger.Request())

    def _pose(self) -> Pose:
        return pose_from_message(self._truth.read().pose)

    def _now(self) -> float:
        return stamp_of(self._truth.read())

    def _call(self, service: str, request: Any) -> Any:
        self._until(self._services[service].service_is_ready, service)
        return self._result(self._services[service].call_async(request))

    def _result(self, future: Any) -> Any:
        self._until(future.done, "a reply")
        return future.result()

    def _until(self, ready: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not ready():
            if time.monotonic() > deadline:
                raise InputError(f"waited {_PATIENCE:g} s in vain for {what}. The logs are in {self._folder}.")
            self._spin()

    def _spin(self) -> None:
        for name, process in self._processes.items():
            if name != "doctor" and process.poll() is not None:
                raise InputError(f"the {name} exited with {process.returncode}. See {self._folder / f'{name}.log'}.")
        self._spinner.spin_once(timeout_sec=0.1)
