"""Pictures of a simulated world for an operator, who needs more than the policy is given."""

import math
from array import array
from functools import partial

import numpy as np
from askwise_msgs import msg
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node

from askwise import InputError
from askwise_nodes.plumbing.conversions import pose_message
from askwise_nodes.plumbing.images import image_message
from askwise_nodes.plumbing.panoramas import PanoramaOutlet, panorama_message, stitched
from askwise_policies import Pose
from askwise_sim import Episode, Trip, WorldSpec
from askwise_sim.worlds.habitat.world import HabitatTrip
from askwise_sim.worlds.houses.camera import AROUND, HORIZON, look_around
from askwise_sim.worlds.houses.generate import GeneratedHouse, generate_house
from askwise_sim.worlds.houses.sightlines import CELL, SeenPlan
from askwise_sim.worlds.houses.viewpoints import EYE_HEIGHT

_FIELD = AROUND * 3 // 10  # columns of one candidate's picture


class Pictures:
    """Habitat's cameras give a panorama. A house in the graph world has only captions, unless it is `drawn`.

    A `lasting` floor plan keeps what earlier trips in the same house have seen.
    """

    def __init__(self, node: Node, world: WorldSpec, drawn: bool, lasting: bool = False) -> None:
        if drawn and (not world.houses or world.habitat_python):
            raise InputError("the parameter 'pictures' is for generated houses without Habitat.")
        self._outlet, self._world, self._drawn = PanoramaOutlet(node), world, drawn
        self._lasting = lasting
        self._trip: Trip | None = None
        self._house: _DrawnHouse | None = None

    def begin(self, episode: Episode, trip: Trip) -> None:
        self._trip, world = trip, self._world
        if self._lasting and self._house and self._house.name == episode.scene:
            self._house.follow(trip)
        elif self._drawn:
            number = int(episode.scene.rpartition("-")[2])
            self._house = _DrawnHouse(generate_house(world.split, number, world.routes, world.style), trip)

    def add(self, seen: msg.Observation) -> None:
        if self._house:
            panorama = self._house.look(seen)
            seen.surroundings.floor = [self._house.floor()]
            self._outlet.offer(seen, lambda: panorama)
        elif isinstance(self._trip, HabitatTrip):
            self._outlet.offer(seen, partial(stitched, self._trip.sights))


class _DrawnHouse:
    """It shows only what is in sight from the viewpoints at which `look` was called."""

    def __init__(self, made: GeneratedHouse, trip: Trip) -> None:
        self.name = made.house.name
        self._made, self._plan = made, SeenPlan(made.house)
        self._view: tuple[Pose, np.ndarray] | None = None
        self.follow(trip)

    def follow(self, trip: Trip) -> None:
        self._trip = trip
        self._origin = self._pose()  # that of the odometry frame

    def _pose(self) -> Pose:
        viewpoint, heading, _ = self._trip.trajectory()[-1]
        x, y, _ = self._made.building.positions[self._made.building.node(viewpoint)]
        return Pose(x, y, 0.0, math.pi / 2 - heading)

    def look(self, seen: msg.Observation) -> msg.Panorama:
        """It also gives the observation a forward view and its candidates pictures, which audits keep."""
        pose = self._pose()
        if self._view is None or self._view[0] != pose:
            self._view = (pose, look_around(self._made.house, pose))
            self._plan.look_from(pose)
        pixels = self._view[1]

        def picture(heading: float) -> list[object]:
            left = round((0.5 - heading / math.tau) * AROUND - _FIELD / 2)
            return [image_message(pixels.take(np.arange(left, left + _FIELD), axis=1, mode="wrap"))]

        seen.rgb = picture(0.0)
        for candidate in seen.candidates:
            if candidate.path:
                candidate.picture = picture(math.atan2(candidate.path[-1].position.y, candidate.path[-1].position.x))
        message = panorama_message(pixels, HORIZON, EYE_HEIGHT)
        for name, *position in self._plan.landmarks:
            x, y, z, _ = Pose(*position).relative_to(self._origin)
            message.landmarks.append(name)
            message.positions.append(Point(x=float(x), y=float(y), z=float(z)))
        return message

    def floor(self) -> OccupancyGrid:
        grid = OccupancyGrid(data=array("b", self._plan.grid.tobytes()))
        grid.info.resolution, (grid.info.height, grid.info.width) = CELL, self._plan.grid.shape
        grid.info.origin = pose_message(Pose(*self._plan.corner).relative_to(self._origin))
        return grid
