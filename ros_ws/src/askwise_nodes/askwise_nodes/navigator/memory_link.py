"""The navigator's memory on the ROS graph: localisation and the map come in, and its status and services go out."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from askwise_msgs import msg
from askwise_msgs.srv import EditPlace, SetZone
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from std_msgs.msg import Header

from askwise import InputError
from askwise_nodes.navigator.configuration import Configuration, NavigatorParameters
from askwise_nodes.navigator.memory_messages import given_floor, lasting_surroundings, place_message
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message, pose_message
from askwise_nodes.plumbing.localisation import Localisation, no_map_frame
from askwise_nodes.plumbing.surroundings import point_message, sensed_from_message, surroundings_message
from askwise_policies.geometry import Pose, compose
from askwise_robot.memory.building import Memory
from askwise_robot.memory.sentences import SentenceEncoder
from askwise_robot.memory.trip_memory import TripMemory, recall_cut_off
from askwise_robot.trip import events

_STATUS_PERIOD = 1.0  # seconds
_START_UP = 10.0  # seconds for which a localiser may be starting too, so that its silence is not logged
UNSTEERED = "memory is off, since it needs target_success: only steering's guarantee holds with it."
_MISMATCH = (
    "what the robot sees does not match its memory, as after a new SLAM map, so it uses none of its places or kept "
    "zones. Correct its localisation, or erase the memory to start afresh."
)


def memory_folder(settings: NavigatorParameters, namespace: str) -> Path:
    """Robots that share a journal each get a folder of their own."""
    if not (settings.memory_folder or settings.journal):
        raise InputError("memory needs a folder. Set the parameter 'journal', or 'memory_folder'.")
    return Path(settings.memory_folder or Path(settings.journal, "memory", namespace.strip("/"))).absolute()


class MemoryLink:
    """With no map frame, a second memory in the odometry frame stands in for the kept one, and is never saved."""

    def __init__(self, node: Node, clock: Callable[[], float], busy: Callable[[], bool]) -> None:
        self._node, self._clock, self._busy = node, clock, busy
        self._kept: Memory | None = None
        self._passing = Memory()
        self._configuration: Configuration | None = None
        self._localisation: Localisation | None = None
        self._subscriptions: list[Any] = []
        self._map: OccupancyGrid | None = None  # that has yet to be taken in
        self._given: OccupancyGrid | None = None
        self._driver = ""
        self._odometry_frame: str | None = None  # of the latest observation
        self._placed_by_observations = False
        self._pose: Pose | None = None
        self._published: object = None
        self._checked_at = self._opened_at = 0.0
        self._logged = ""
        self._status = node.create_publisher(msg.MemoryStatus, "memory_status", qos.STATE)
        self._zones = node.create_client(SetZone, "set_zone")
        node.create_service(EditPlace, "edit_place", self._on_edit)
        self.warning = ""

    def open(self, settings: NavigatorParameters) -> None:
        """Raises `InputError`."""
        if not settings.memory:
            return
        encoder = SentenceEncoder(settings.sentence_model) if settings.sentence_model else None
        node, folder = self._node, memory_folder(settings, self._node.get_namespace())
        self._localisation = Localisation(node, settings.map_frame, self._clock)
        self._kept = Memory(folder, encoder)
        self._passing = Memory(None, encoder)
        self._opened_at = time.monotonic()
        self._subscriptions = [
            node.create_subscription(OccupancyGrid, "map", self._on_map, qos.STATE),
            node.create_subscription(msg.DriverStatus, "driver_status", self._on_driver, qos.STATE),
        ]

    def follow(self, configuration: Configuration | None) -> None:
        self._configuration = configuration
        self.refresh(now=True)

    def close(self) -> None:
        for opened in (self._kept, self._localisation):
            if opened:
                opened.close()
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
        self._kept, self._localisation, self._subscriptions = None, None, []

    # A trip.

    def for_trip(self, run_id: str, audit: bool) -> TripMemory | None:
        """An audit recalls nothing, so that its steps can be labelled as the policy's."""
        steering = self._configuration.steering if self._configuration else None
        if not (self._kept and steering):
            return None
        return TripMemory(self._kept, run_id, None if audit else recall_cut_off(steering))

    def observed(self, trip: TripFacts, first: bool) -> None:
        """Call it once `trip.seen` is the new observation, and before the machine gets that."""
        if not (trip.memory and self._kept):
            return
        seen, here = trip.seen, pose_from_message(trip.seen.pose)
        self._odometry_frame = seen.header.frame_id
        self._placed_by_observations = bool(seen.map_pose)
        odometry = compose(pose_from_message(seen.map_pose[0]), Pose().relative_to(here)) if seen.map_pose else None
        odometry = odometry or (self._localisation.origin(self._odometry_frame) if self._localisation else None)
        if first:
            if self._passing.mismatched:  # odometry has drifted, or begun afresh
                self._passing.erase()
            trip.memory.memory = self._kept if odometry else self._passing
        if trip.memory.memory is self._passing:
            odometry = Pose()
        self._pose = odometry and compose(odometry, here)
        self._take_the_map()
        sensed = None
        with suppress(InputError):  # a perceiver need not give a map
            sensed = sensed_from_message(seen.surroundings)
        origin = odometry and compose(odometry, trip.origin)
        trip.memory.sensed(sensed, origin, here.relative_to(trip.origin), seen.surroundings.clearance, frame=odometry)
        if odometry and trip.memory.usable:
            trip.surroundings = lasting_surroundings(seen, trip.memory.shown(Pose().relative_to(trip.origin)))
            self._keep_zones(trip.memory.memory, seen.surroundings, odometry)

    def __call__(self, trip: TripFacts, event: events.Event) -> None:
        if trip.memory:
            trip.memory.follow(event)
            if isinstance(event, events.Ended):
                self.refresh(now=True)

    def verdict(self, run_id: str, arrived: bool) -> bool:
        """Whether that trip left a lesson, which may be from before a restart."""
        known = bool(self._kept and (self._kept.verdict(run_id, arrived) or self._passing.verdict(run_id, arrived)))
        self.refresh(now=True)
        return known

    # The status.

    def refresh(self, now: bool = False) -> None:
        """Quick when nothing has changed."""
        if not now and time.monotonic() < self._checked_at + _STATUS_PERIOD:
            return
        self._checked_at = time.monotonic()
        memory = self._in_use()
        if memory:
            memory.refresh()
            if not self._busy():
                self._take_the_map()
        state, reason = self._state(memory)
        starting = state == msg.MemoryStatus.NOT_LOCALISED and time.monotonic() < self._opened_at + _START_UP
        if reason != self._logged and not starting:
            self._logged = reason
            if reason:
                self._node.get_logger().warning(reason)
        news = (state, reason, memory and memory.changes, id(self._given))
        if news == self._published:
            return
        self._published = news
        self.warning = reason
        status = msg.MemoryStatus(state=state, reason=reason, localised=self._localised())
        status.header.stamp = self._node.get_clock().now().to_msg()
        if memory and self._kept and self._configuration:
            settings = self._configuration.settings
            frame = settings.map_frame if memory is self._kept else self._odometry_frame or ""
            status.header = Header(stamp=status.header.stamp, frame_id=frame)
            status.folder, status.sentence_model = str(self._kept.folder), settings.sentence_model
            status.places = [place_message(one, one.place.spot.position) for one in memory.places()]
            status.surroundings = surroundings_message(status.header, (memory.graph or memory.floor).shown(Pose()))
            status.pose = [pose_message(self._pose)] if self._pose else []
        self._status.publish(status)

    def _localised(self) -> bool:
        by_tf = self._localisation and self._localisation.origin(self._odometry_frame)
        return bool(self._kept and (self._placed_by_observations or by_tf))

    def _in_use(self) -> Memory | None:
        if not (self._kept and self._configuration and self._configuration.remembers):
            return None
        return self._kept if self._localised() else self._passing

    def _state(self, memory: Memory | None) -> tuple[int, str]:
        states = msg.MemoryStatus
        if memory is None or self._configuration is None:
            return states.OFF, UNSTEERED if self._kept and self._configuration else ""
        if memory is self._passing:
            return states.NOT_LOCALISED, no_map_frame(self._configuration.settings.map_frame)
        if memory.mismatched:
            return states.MISMATCH, _MISMATCH
        if memory.fault:
            return states.UNWRITTEN, f"{memory.fault} A restart would lose what the latest trips taught."
        return states.READY, ""

    # What comes in.

    def _on_map(self, grid: OccupancyGrid) -> None:
        self._map = grid

    def _take_the_map(self) -> None:
        grid, self._map = self._map, None
        if grid is None or not (self._kept and self._configuration):
            return
        try:
            if grid.header.frame_id.lstrip("/") not in ("", self._configuration.settings.map_frame.lstrip("/")):
                raise InputError(f"it is in the frame {grid.header.frame_id!r}")
            self._kept.floor.start_from(*given_floor(grid))
            self._given = grid
        except InputError as error:
            self._node.get_logger().warning(f"the map topic is not used: {error}.", throttle_duration_sec=60.0)

    def _on_driver(self, status: msg.DriverStatus) -> None:
        self._driver = status.boot_id

    def _keep_zones(self, memory: Memory, surroundings: msg.Surroundings, odometry: Pose) -> None:
        keep_out = [zone for zone in surroundings.zones if zone.kind == zone.KEEP_OUT]
        held = {zone.id: tuple((corner.x, corner.y) for corner in zone.corners) for zone in keep_out}
        unconfirmed = [zone.id for zone in surroundings.zones if zone.kind == zone.UNCONFIRMED]
        due = memory.zones.reconcile(held, self._driver, odometry, memory.floor.well_placed, unconfirmed)
        for name, corners in due.items():
            zone = msg.Zone(id=name, kind=msg.Zone.KEEP_OUT, corners=[point_message(Pose(*one)) for one in corners])
            self._zones.call_async(SetZone.Request(zone=zone))
        if memory.zones.changed:
            memory.save()

    def _on_edit(self, call: EditPlace.Request, reply: EditPlace.Response) -> EditPlace.Response:
        try:
            self._edit(call)
        except InputError as error:
            reply.reason = str(error)
        reply.accepted = not reply.reason
        self.refresh(now=True)
        return reply

    def _edit(self, call: EditPlace.Request) -> None:
        memory = self._in_use()
        if memory is None or self._kept is None:
            raise InputError("this robot's memory is off.")
        if call.action == call.NAME:
            memory.name(call.place, call.name)
        elif call.action == call.MOVE:
            height = memory.place(call.place).spot.position.z
            memory.move(call.place, Pose(call.position.x, call.position.y, height))
        elif call.action == call.MERGE:
            memory.merge(call.place, call.into)
        elif call.action == call.FORGET:
            memory.forget(call.place)
        elif call.action != call.ERASE_ALL:
            raise InputError(f"the action is NAME, MOVE, MERGE, FORGET or ERASE_ALL, not {call.action}.")
        elif self._busy():
            raise InputError("the robot is on a trip. Erase its memory once that has ended.")
        else:
            self._kept.erase()
            self._passing.erase()
            self._map = self._given
