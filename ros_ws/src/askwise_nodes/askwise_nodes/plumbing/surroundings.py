"""What the robot has sensed, to and from the `Surroundings` message."""

import math
from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from askwise_msgs import msg
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Header

from askwise import InputError
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_policies import Pose
from askwise_robot.mapping.floor_map import FloorMap
from askwise_robot.mapping.planning import CLEARANCE
from askwise_robot.mapping.zones import Zone, Zones
from askwise_robot.perception.looking_around import Seen
from askwise_robot.pointing.viewpoints import SeenGraph, Viewpoint


def point_message(pose: Pose) -> Point:
    return Point(x=float(pose.x), y=float(pose.y), z=float(pose.z))


def corner_messages(corners: Iterable[Sequence[float]]) -> list[Point]:
    return [Point(x=float(x), y=float(y)) for x, y in corners]


def zone_messages(zones: Zones) -> list[msg.Zone]:
    """Those that people have given. A mask's zone has no corners, and is left out."""
    kinds = [(name, zone, msg.Zone.CLEAR if zone.clear else msg.Zone.KEEP_OUT) for name, zone in zones]
    kinds += [(name, zone, msg.Zone.UNCONFIRMED) for name, zone in zones.unconfirmed.items()]
    return [
        msg.Zone(id=name, kind=kind, corners=corner_messages(zone.corners))
        for name, zone, kind in kinds
        if len(zone.corners)
    ]


def zone_from_message(message: msg.Zone) -> Zone:
    """Raises `InputError` for one that is no zone."""
    if message.kind not in (msg.Zone.KEEP_OUT, msg.Zone.CLEAR):
        raise InputError(f"the kind of a zone is KEEP_OUT or CLEAR, not {message.kind}.")
    return Zone.polygon([(corner.x, corner.y) for corner in message.corners], message.kind == msg.Zone.CLEAR)


def surroundings_message(
    header: Header, sensed: FloorMap | SeenGraph | None, clearance: float = CLEARANCE
) -> msg.Surroundings:
    """`header` is the observation's."""
    message = msg.Surroundings(clearance=float(clearance))
    if isinstance(sensed, FloorMap) and sensed.cells.size:
        grid = OccupancyGrid(header=header, data=array("b", sensed.cells.astype(np.int8).tobytes()))
        grid.info.resolution, (grid.info.height, grid.info.width) = sensed.cell, sensed.cells.shape
        grid.info.origin.position = point_message(Pose(*sensed.corner))
        message.floor = [grid]
    elif isinstance(sensed, SeenGraph):
        message.places = [
            msg.Place(**one._asdict() | {"position": point_message(one.position)}) for one in sensed.viewpoints
        ]
        message.edges = [end for edge in sensed.edges for end in edge]
    return message


def sensed_from_message(message: msg.Surroundings) -> FloorMap | SeenGraph:
    """The viewpoints if there are any, or else the floor. Anyone may publish it, so it is checked."""
    if places := message.places:
        if len(message.edges) % 2 or max(message.edges, default=0) >= len(places):
            raise InputError("the edges of the observation's surroundings are not pairs of its places.")
        viewpoints = [
            Viewpoint(p.id, Pose(p.position.x, p.position.y, p.position.z), p.caption, p.in_sight, p.visited)
            for p in places
        ]
        return SeenGraph(viewpoints, list(zip(message.edges[::2], message.edges[1::2], strict=True)))
    if not message.floor:
        raise InputError("the robot has no map to point on. Choose a candidate.")
    info, cells = message.floor[0].info, np.array(message.floor[0].data, np.int8)
    corner = pose_from_message(info.origin)
    sane = math.isfinite(corner.x + corner.y) and 0.01 <= info.resolution <= 1 and 0 < message.clearance < 10
    if not sane or corner.yaw or len(cells) != info.height * info.width:
        raise InputError("the observation's floor must be a whole, unrotated grid, and come with a clearance.")
    return FloorMap(cells.reshape(info.height, info.width), corner[:2], round(info.resolution, 6))


class FloorMapper:
    """Where no driver keeps a map, as under Nav2 alone, it sketches one of each episode from the looks."""

    def __init__(self) -> None:
        self._run_id = ""
        self._floor = FloorMap()

    def add(self, message: msg.Observation, seen: Seen, clearance: float) -> None:
        if message.request.run_id != self._run_id:
            self._run_id = message.request.run_id
            self._floor = FloorMap()
        if sights := [sight for sight in seen.sights if sight.depth is not None]:
            self._floor = self._floor.sensing(seen.pose, sights)
        message.surroundings = surroundings_message(message.header, self._floor, clearance)
