"""From the place that an operator points at to a way that the robot can take."""

import math

from askwise_msgs import msg
from askwise_msgs.srv import ChoosePlace, PointAt
from rclpy.node import Node

from askwise import InputError
from askwise_nodes.navigator.help_requests import HelpRequests
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.surroundings import point_message, sensed_from_message
from askwise_policies.geometry import Pose, compose
from askwise_robot.mapping.planning import Reachable
from askwise_robot.pointing.viewpoints import SeenGraph
from askwise_robot.pointing.ways import Unreachable, Way
from askwise_robot.trip.codes import Refusal
from askwise_robot.trip.wording import Refused

_NO_VIEWPOINTS = "this world has no viewpoints. Give a position or a direction."


class Places:
    def __init__(self, node: Node, requests: HelpRequests) -> None:
        self._requests = requests
        self._taken: list[Pose] = []  # the way of the last answer that was accepted
        self._reachable: tuple[str, Reachable] | None = None  # kept by observation, as a person may preview many places
        node.create_service(PointAt, "point_at", self._on_call)
        node.create_service(ChoosePlace, "choose_place", self._on_choice)

    def _on_choice(self, call: ChoosePlace.Request, reply: ChoosePlace.Response) -> ChoosePlace.Response:
        def take() -> None:
            with self._requests.trip(call.request_id).machine() as machine:
                if call.place:
                    machine.choose_place(call.request_id, call.place, call.responder)
                else:
                    machine.decline_places(call.request_id)

        reply.reason = self._requests.judge(call.request_id, call.responder, call, take)
        reply.accepted = not reply.reason
        return reply

    def _on_call(self, call: PointAt.Request, reply: PointAt.Response) -> PointAt.Response:
        def take() -> None:
            self._taken = self._consider(call)

        try:
            if call.preview:
                way = self._consider(call)
            else:
                reply.reason = self._requests.judge(call.request_id, call.responder, call, take)
                way = [] if reply.reason else self._taken
        except InputError as error:
            reply.reason, way = str(error), []
        reply.accepted, reply.way = not reply.reason, [*map(point_message, way)]
        return reply

    def _consider(self, call: PointAt.Request) -> list[Pose]:
        """The way from the robot to the place. Unless that is only a preview, the robot sets out."""
        trip = self._requests.trip(call.request_id)
        with trip.machine() as machine:
            machine.open_request(call.request_id)
            here = pose_from_message(trip.facts.seen.pose)
            try:
                way = self._way(call, trip.facts)
            except Unreachable as error:
                raise Refused(Refusal.UNREACHABLE, error) from None
            if call.preview:
                machine.first_leg(way.relative_to(trip.facts.origin))
            else:
                machine.point(call.request_id, way.relative_to(trip.facts.origin), call.responder)
        return [here, *(point for point in way.points if point[:3] != here[:3])]

    def _way(self, call: PointAt.Request, trip: TripFacts) -> Way:
        """In the odometry frame. Raises `InputError`, or its subclass `Unreachable`."""
        if not trip.reach:
            raise InputError("pointing is off, as the navigator's pointing_range is 0. Choose a candidate.")
        if call.kind not in (call.POSITION, call.DIRECTION, call.VIEWPOINT):
            raise InputError(f"the kind of place is POSITION, DIRECTION or VIEWPOINT, not {call.kind}.")
        if not all(map(math.isfinite, (call.position.x, call.position.y, call.heading, call.rise, call.eye_height))):
            raise InputError("a place must be given in finite numbers.")
        if call.kind == call.DIRECTION and call.eye_height <= 0:
            raise InputError("a direction needs the camera's eye_height above the floor.")
        if not (trip.memory and trip.memory.usable) or call.kind == call.DIRECTION:
            return self._way_in_sight(call, trip.seen, trip.reach)
        if not trip.seen.surroundings.places and call.kind == call.VIEWPOINT:
            raise InputError(_NO_VIEWPOINTS)
        place = compose(pose_from_message(trip.seen.pose), Pose(call.position.x, call.position.y))
        viewpoint = call.viewpoint if call.kind == call.VIEWPOINT else ""
        way = trip.memory.way_to_point(place.relative_to(trip.origin), call.stop, viewpoint)
        return way.relative_to(Pose().relative_to(trip.origin))

    def _way_in_sight(self, call: PointAt.Request, seen: msg.Observation, reach: float) -> Way:
        pose, sensed = pose_from_message(seen.pose), sensed_from_message(seen.surroundings)
        place, look = compose(pose, Pose(call.position.x, call.position.y)), (call.heading, call.rise, call.eye_height)
        if isinstance(sensed, SeenGraph):
            sight, name = sensed.in_sight(pose), call.viewpoint
            if call.kind != call.VIEWPOINT:
                name = sight.looked_at(pose, *look) if call.kind == call.DIRECTION else sight.nearest(place)
            return sight.way_to(name, call.stop, reach)
        if call.kind == call.VIEWPOINT:
            raise InputError(_NO_VIEWPOINTS)
        if self._reachable is None or self._reachable[0] != seen.request.id:
            self._reachable = seen.request.id, Reachable(sensed, pose, seen.surroundings.clearance, reach)
        target = sensed.looked_at(pose, *look) if call.kind == call.DIRECTION else place
        return self._reachable[1].way_to(target, call.stop)
