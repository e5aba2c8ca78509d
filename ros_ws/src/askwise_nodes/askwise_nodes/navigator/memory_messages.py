"""Remembered places and maps as messages."""

from array import array

import numpy as np
from askwise_msgs import msg
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CompressedImage

from askwise import InputError
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.surroundings import point_message, surroundings_message
from askwise_policies import Pose
from askwise_policies.geometry import compose
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, UNKNOWN, FloorMap
from askwise_robot.memory.building import KnownPlace
from askwise_robot.pointing.viewpoints import SeenGraph
from askwise_robot.trip.steps import Step

_ORDERS = 5
_FREE_UP_TO, _TAKEN_FROM = 25, 65  # per cent, as Nav2's map saver has them


def place_message(known: KnownPlace, position: Pose, probability: float = 0.0) -> msg.KnownPlace:
    place = known.place
    return msg.KnownPlace(
        id=place.id,
        name=place.name,
        label=known.label,
        position=point_message(position),
        viewpoint=place.spot.viewpoint,
        orders=known.orders[:_ORDERS],
        trips=known.trips,
        picture=[CompressedImage(format="jpeg", data=array("B", place.picture))] if place.picture else [],
        probability=float(probability),
    )


def offered_places(trip: TripFacts, step: Step) -> list[msg.KnownPlace]:
    """Those of "Which of these?", in the odometry frame."""
    if not (trip.memory and step.places):
        return []
    known = {one.place.id: one for one in trip.memory.memory.places()}
    return [
        place_message(known[place], compose(trip.origin, trip.memory.position_of(place)), probability)
        for place, probability in step.places
        if place in known
    ]


def destination_label(trip: TripFacts, step: Step) -> str:
    """Empty unless the step leads to a remembered place."""
    if not (trip.memory and step.destination and step.destination.place):
        return ""
    return next((one.label for one in trip.memory.memory.places() if one.place.id == step.destination.place), "")


def lasting_surroundings(seen: msg.Observation, lasting: FloorMap | SeenGraph) -> msg.Surroundings:
    """The lasting map in place of the observation's own, whose zones, captions and drawn floor stay."""
    own = seen.surroundings
    message = surroundings_message(seen.header, lasting, own.clearance)
    message.zones = own.zones
    if isinstance(lasting, SeenGraph):
        message.floor = own.floor
        captions = {place.id: place.caption for place in own.places}
        for place in message.places:
            place.caption = captions.get(place.id, "")
    return message


def given_floor(grid: OccupancyGrid) -> tuple[FloorMap, Pose]:
    """A SLAM's map, and the pose of its corner. Anyone may publish it, so it is checked."""
    info, values = grid.info, np.array(grid.data, np.int8)
    origin = pose_from_message(info.origin)
    if len(values) != info.height * info.width or not 0.001 <= info.resolution <= 10 or not np.isfinite(origin).all():
        raise InputError("it is not a whole grid with a finite origin and a resolution in metres")
    cells = np.select([values >= _TAKEN_FROM, (values >= 0) & (values <= _FREE_UP_TO)], [OBSTACLE, FREE], UNKNOWN)
    return FloorMap(
        cells.astype(np.int8).reshape(info.height, info.width), (0.0, 0.0), round(info.resolution, 6)
    ), origin
