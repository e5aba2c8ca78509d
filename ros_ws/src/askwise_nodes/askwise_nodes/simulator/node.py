"""A simulated world: in place of the perceiver and the driver, or with `as_robot` of the hardware under them."""

import math
import time
from dataclasses import replace
from typing import Any

from askwise_msgs import msg
from askwise_msgs.action import Motion
from askwise_msgs.srv import AskPlace, AskTeacher, RevealRun, ScoreRun
from rclpy.action import ActionServer
from rclpy.node import Node

from askwise import Conditions, InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import candidate_from_message, observation_message, pose_message
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.parameters import declare
from askwise_nodes.plumbing.spinning import run_node
from askwise_nodes.plumbing.surroundings import point_message, surroundings_message
from askwise_nodes.plumbing.world_conditions import announce
from askwise_nodes.simulator.base import SimulatedBase
from askwise_nodes.simulator.localiser import Localiser
from askwise_nodes.simulator.parameters import SimulatorParameters
from askwise_nodes.simulator.scenery import Pictures
from askwise_policies.geometry import Pose, compose
from askwise_robot.pointing.viewpoints import Hops
from askwise_sim import Episode, GraphWorld, Oracle, Trip, World
from askwise_sim.embodied import Embodied
from askwise_sim.pointable import Pointable

# Conditions that the perceiver and the driver announce themselves, where the simulator is only their hardware.
_THE_ROBOTS = ("motion", "control", "looking", "clear_start", "no_drops", "laser_is_enough")
_RESULTS = {
    "blocked": Motion.Result.OBSTACLE,
    "failed": Motion.Result.UNKNOWN,
    "world_ended": Motion.Result.WORLD_ENDED,
}


class Simulator(Node):
    def __init__(self) -> None:
        super().__init__("simulator")
        settings = declare(self, SimulatorParameters)
        spec = settings.world_spec()
        self._world = spec.open()
        conditions = Conditions(motion="ideal") | self._world.conditions()
        announce(self, conditions.model_copy(update=dict.fromkeys(_THE_ROBOTS)) if settings.as_robot else conditions)
        self._dock = _docked(self._world, settings.dock) if settings.dock else None
        self._motion_time = settings.motion_time
        self._episodes = {episode.id: episode for episode in self._world.episodes}
        self._pictures = Pictures(self, spec, settings.pictures, lasting=bool(settings.dock))
        self._trip: Trip | None = None
        self._run_id = self._episode = ""
        self._step = 0
        self._unfinished = ""  # the latest run that ended without STOP
        self._answered, self._quiet_until = "", 0.0
        self._unspent_observation = ""  # the one from which a motion may still start
        self._observations = self.create_publisher(msg.Observation, "observation", qos.EXCHANGE)
        self._base = SimulatedBase(self, settings.stamped, settings.speed) if settings.as_robot else None
        self._localiser = Localiser(self, self._odometry_in_map)
        if self._base:
            self.create_subscription(msg.Observation, "observation", self._base.looked, qos.EXCHANGE)
        else:
            # Every status message lists all goals whose results are kept, and simulated motions come quickly.
            self._server = ActionServer(self, Motion, "motion", self._move, result_timeout=2)
        self.create_service(AskTeacher, "teacher", self._teach)
        self.create_service(AskPlace, "ask_place", self._point)
        self.create_service(RevealRun, "reveal_run", self._reveal)
        self.create_subscription(msg.EpisodeEvent, "episode_events", self._on_event, qos.RECORD)
        self.create_service(ScoreRun, "score_run", self._score)
        self.create_subscription(msg.ObservationRequest, "observation_request", self._observe, qos.EXCHANGE)
        publish_diagnostics(self, lambda: Health("OK", "ready", {"episodes": len(self._episodes)}))

    def _find(self, request: msg.ObservationRequest) -> Episode | None:
        """None for an instruction of the user's own."""
        if request.episode and request.episode not in self._episodes:
            raise InputError(
                f"the simulator has no episode {request.episode!r}. Name one, such as {next(iter(self._episodes))}."
            )
        matches = [e for e in self._episodes.values() if not request.episode and e.instruction == request.instruction]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} episodes have that instruction. Name one, such as {matches[0].id}.")
        return self._episodes.get(request.episode) or next(iter(matches), None)

    def _begin(self, request: msg.ObservationRequest) -> None:
        """An instruction of the user's own has no goal. It starts from the dock, or from where the robot stands."""
        named = self._find(request)
        if named or self._dock or self._trip is None:
            episode = named or self._dock or self._world.episodes[0]
            self._trip = self._world.start(episode)
            self._pictures.begin(episode, self._trip)
            if self._base:
                if not isinstance(self._trip, Embodied):
                    raise InputError("as_robot needs trips with the methods of askwise_sim.embodied.Embodied.")
                self._base.embody(self._trip)
            self._localiser.publish()
        self._run_id, self._step, self._episode = request.run_id, 0, named.id if named else ""

    def _odometry_in_map(self) -> Pose | None:
        """None in a world that has no lasting frame. Until the first trip there is no robot, so any pose is true."""
        if self._trip is None:
            return Pose()
        origin = self._trip.map_origin() if isinstance(self._trip, Pointable) else None
        return origin and compose(origin, Pose().relative_to(self._base.origin if self._base else Pose()))

    def _judged(self, run_id: str, step: int | None = None) -> Trip:
        trip = self._current(run_id, step)
        if not self._episode:
            raise InputError("the instruction is none of the simulator's, so it does not know the goal.")
        return trip

    def _current(self, run_id: str, step: int | None = None) -> Trip:
        if self._trip is None or run_id != self._run_id or step not in (None, self._step):
            raise InputError("the simulator is not at that step of that run. Was it restarted?")
        return self._trip

    def _observe(self, request: msg.ObservationRequest) -> None:
        began = time.monotonic()
        # Repeats pile up while a slow answer is made, and answering each would hold up the motion behind them.
        if request.withdrawn or (request.id == self._answered and began < self._quiet_until):
            return
        try:
            if request.run_id != self._run_id and request.step == 0:
                self._begin(request)
            if self._base:  # the perceiver answers
                self._current(request.run_id)
                self._step = request.step
                self._base.looking(request)
                return
            message = observation_message(self._current(request.run_id, request.step).observe(), request)
            self._unspent_observation = request.id
        except InputError as error:
            message = msg.Observation(request=request, error=str(error))
        message.header.stamp, message.header.frame_id = self.get_clock().now().to_msg(), "odom"
        if not message.error and isinstance(self._trip, Pointable):
            message.surroundings = surroundings_message(message.header, self._trip.sensed())
            if origin := self._trip.map_origin():
                message.map_pose = [pose_message(compose(origin, self._trip.whereabouts()))]
            self._pictures.add(message)
        self._observations.publish(message)
        self._answered, self._quiet_until = request.id, 2 * time.monotonic() - began

    def _move(self, handle: Any) -> Motion.Result:
        goal = handle.request
        try:
            if goal.observation_id != self._unspent_observation:
                raise InputError("the motion is not from the latest observation, or was already carried out.")
            how = self._current(goal.run_id).execute(candidate_from_message(goal.candidate), goal.index)
        except InputError as error:
            handle.abort()
            return Motion.Result(code=Motion.Result.REFUSED, message=str(error))
        time.sleep(self._motion_time)
        self._unspent_observation = ""
        code = _RESULTS.get(how, Motion.Result.ARRIVED) if isinstance(how, str) else Motion.Result.ARRIVED
        if code in (Motion.Result.ARRIVED, Motion.Result.WORLD_ENDED):
            self._step += 1
            handle.succeed()
        else:
            handle.abort()
        return Motion.Result(code=code)

    def _teach(self, call: AskTeacher.Request, reply: AskTeacher.Response) -> AskTeacher.Response:
        try:
            reply.right = self._judged(call.run_id, call.step).teacher([*map(candidate_from_message, call.candidates)])
        except InputError as error:
            reply.error = str(error)
        return reply

    def _point(self, call: AskPlace.Request, reply: AskPlace.Response) -> AskPlace.Response:
        try:
            trip, oracle = (
                self._judged(call.run_id, call.step),
                Oracle(call.error_rate, call.seed, "place", call.reach),
            )
            if (way := oracle.place(self._episode, call.step, trip)) and isinstance(trip, Pointable):
                place = (way.points[-1] if way.points else trip.whereabouts()).relative_to(trip.whereabouts())
                name = way.ids[-1] if isinstance(way, Hops) else ""
                reply.place, reply.stop = [msg.Place(id=name, position=point_message(place), in_sight=True)], way.stop
        except InputError as error:
            reply.error = str(error)
        return reply

    def _reveal(self, call: RevealRun.Request, reply: RevealRun.Response) -> RevealRun.Response:
        try:
            metrics = (trip := self._judged(call.run_id)).metrics()
            reply.arrived, reply.distance = bool(metrics["success"]), float(metrics.get("nav_error", math.nan))
            route, origin = (
                trip.reference_route() if isinstance(trip, Pointable) else [],
                self._base.origin if self._base else Pose(),
            )
            reply.route = [point_message(compose(origin, point)) for point in route]
        except InputError as error:
            reply.error = str(error)
        return reply

    def _on_event(self, event: msg.EpisodeEvent) -> None:
        if event.kind == event.ENDED and event.outcome.code not in (msg.Outcome.STOPPED, msg.Outcome.WORLD_ENDED):
            self._unfinished = event.run.run_id
        if event.kind == event.INSTRUCTED and event.run.run_id == self._run_id and event.text != event.run.instruction:
            self._episode = ""  # its goal was the old instruction's

    def _score(self, call: ScoreRun.Request, reply: ScoreRun.Response) -> ScoreRun.Response:
        try:
            metrics = self._judged(call.run_id).metrics()
            if self._world.success_needs_stop and call.run_id == self._unfinished:
                metrics |= {"success": 0.0, "spl": 0.0}
            reply.names, reply.values = list(metrics), [float(value) for value in metrics.values()]
        except InputError as error:
            reply.error = str(error)
        return reply


def _docked(world: World, viewpoint: str) -> Episode:
    """An episode that starts at that viewpoint of the first scene. Its goal is never judged."""
    if not isinstance(world, GraphWorld):
        raise InputError("the parameter 'dock' names a viewpoint, so it needs a graph world.")
    first = world.episodes[0]
    world.buildings[first.scene].node(viewpoint)
    return replace(first, path=(viewpoint, viewpoint))


def main() -> None:
    run_node(Simulator)
