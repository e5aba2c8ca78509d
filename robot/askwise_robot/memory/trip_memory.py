"""One trip's use of a building's memory. It turns between the episode's frame and the lasting one."""

import math
from collections.abc import Collection

from askwise.errors import InputError
from askwise.journal.pictures import jpeg
from askwise.monitoring.steering.controller import Steering
from askwise_policies import Observation, Pose
from askwise_policies.geometry import compose
from askwise_robot.mapping.floor_map import FloorMap
from askwise_robot.mapping.planning import CLEARANCE
from askwise_robot.memory.building import SAME_PLACE, Memory
from askwise_robot.memory.fresh_view import fresh_view
from askwise_robot.memory.places import Spot
from askwise_robot.memory.recall import Recalled
from askwise_robot.pointing.viewpoints import Hops, SeenGraph
from askwise_robot.pointing.ways import Unreachable, Way
from askwise_robot.trip import events
from askwise_robot.trip.codes import Outcome
from askwise_robot.trip.steps import Destination, Step

_PICTURE = (240, 180)  # pixels, at most
# Steering starts from a level of 0, and a verdict that has yet to come lowers it. Recall may act a little below that.
_HEAD_START = 0.5  # of the share of trips that may fail
_BOLDEST = 0.5
_STOREY = 1.5  # metres


def recall_cut_off(steering: Steering) -> float:
    """The doubt under which recall goes unasked. It falls to 0 with steering's level, so the target covers recall."""
    level = steering.level + _HEAD_START * (1 - steering.target_success)
    return min(max(2 * level, 0.0), _BOLDEST)


class TripMemory:
    """Give it to a `TripMachine`. Call `sensed` before each observation goes to the machine, and `follow` with events.

    Args:
        memory: The building's.
        trip: The name under which a verdict on this trip may come.
        cut_off: The doubt under which recall goes unasked. With None it recalls nothing, and still learns.
    """

    def __init__(self, memory: Memory, trip: str, cut_off: float | None) -> None:
        self.memory = memory
        self._trip = trip
        self._cut_off = cut_off
        self._origin: Pose | None = None  # of the episode's frame, while the memory can be used
        self._here = Spot(Pose())
        self._clearance = CLEARANCE
        self._mismatched = False
        self._earlier: FloorMap | None = None  # as it was sensed at the last look
        self._instruction = ""
        self._observation: Observation | None = None
        self._last: Step | None = None

    @property
    def usable(self) -> bool:
        """The robot knows where it is, and the building matches."""
        return self._origin is not None

    @property
    def may_go_unasked(self) -> bool:
        """Whether recall can send the robot off with no question on this trip."""
        return bool(self._cut_off)

    def sensed(
        self,
        sensed: FloorMap | SeenGraph | None,
        origin: Pose | None,
        here: Pose,
        clearance: float = CLEARANCE,
        frame: Pose | None = None,
    ) -> None:
        """Add a look to the lasting map. After a mismatch, the rest of the trip makes no use of the memory.

        Args:
            sensed: What the robot has sensed.
            origin: The pose of the episode's frame in the lasting one, or None if the robot does not know it.
            here: The robot's pose in the episode's frame.
            clearance: Metres that a way over the floor keeps from obstacles.
            frame: The pose of the frame of `sensed` in the lasting one, if that is not the episode's.
        """
        self._origin = None
        if origin is None or sensed is None or self._mismatched:
            return
        memory, viewpoint = self.memory, ""
        frame, position = frame or origin, compose(origin, here)
        if isinstance(sensed, FloorMap):
            view = fresh_view(sensed, self._earlier, position.relative_to(frame))
            self._earlier = sensed
            matches = not memory.graph and memory.floor.add(view, frame, doubted=memory.mismatched)
        else:
            found = memory.graph.matches(sensed, frame)
            matches = not memory.mismatched if found is None else found
            viewpoint = memory.graph.add(sensed, frame, position.relative_to(frame)) if matches else ""
        memory.mismatched = self._mismatched = not matches
        if matches:
            self._origin = origin
            self._here = Spot(position, viewpoint)
            self._clearance = clearance

    def shown(self, frame: Pose) -> FloorMap | SeenGraph:
        """The lasting map, in a frame that lies at `frame` in the episode's."""
        if self._here.viewpoint:
            return self.memory.graph.shown(self._lasting(frame), self._here.viewpoint)
        return self.memory.floor.shown(self._lasting(frame))

    def position_of(self, place: int) -> Pose:
        """In the episode's frame."""
        assert self._origin is not None
        return self.memory.place(place).spot.position.relative_to(self._origin)

    def knows(self, point: Pose) -> bool:
        """Whether a point of the episode's frame is on the lasting map, at a viewpoint or on free floor."""
        return (self.memory.graph or self.memory.floor).knows(self._lasting(point))

    def way_to_point(self, point: Pose, stop: bool, viewpoint: str = "") -> Way:
        """To anywhere on the lasting map, given in the episode's frame or as a viewpoint. Raises `Unreachable`."""
        return self.way_to(Destination(Spot(self._lasting(point), viewpoint), stop))

    def follow(self, event: events.Event) -> None:
        """Take one of the trip's events. At the end, the memory learns and is saved."""
        match event:
            case events.Started(instruction) | events.Instructed(instruction=instruction):
                self._instruction = instruction
            case events.Decided(observation=observation):
                self._observation = observation
            case events.Executed(step):
                self._last = step
            case events.Ended(outcome=Outcome.STOPPED) if self.usable:
                self._learn()
            case events.Ended():
                self.memory.save()

    # What the machine asks.

    def recall(self, instruction: str) -> Recalled:
        """The places that an order may mean; none while the memory cannot be used."""
        return self.memory.recall(instruction) if self.usable and self._cut_off is not None else Recalled()

    def is_sure(self, recalled: Recalled) -> bool:
        """Whether the robot may go to the likeliest place without asking."""
        return bool(recalled.places) and not recalled.went_wrong and recalled.doubt < (self._cut_off or 0.0)

    def place(self, number: int) -> Destination | None:
        """A remembered place as a destination, or None if no place has that id."""
        try:
            return Destination(self.memory.place(number).spot, stop=True, place=number)
        except InputError:
            return None

    def end_of(self, way: Way) -> Destination | None:
        """Where a way that was pointed out ends, in the lasting frame, if that can be known."""
        if not (self.usable and way.points):
            return None
        return Destination(Spot(self._lasting(way.points[-1]), way.ids[-1] if isinstance(way, Hops) else ""), way.stop)

    def is_at(self, destination: Destination) -> bool:
        """Whether the latest look was made at the destination."""
        if self._here.viewpoint and destination.spot.viewpoint:
            return self._here.viewpoint == destination.spot.viewpoint
        return math.dist(self._here.position[:2], destination.spot.position[:2]) < SAME_PLACE

    def way_to(self, destination: Destination, offered: Collection[str] | None = None) -> Way:
        """The way from the latest look, in the episode's frame. Raises `Unreachable`."""
        origin, (spot, stop) = self._known_origin(), destination[:2]
        if self._here.viewpoint:
            return self.memory.graph.way(self._here.viewpoint, spot, stop, offered).relative_to(origin)
        keep_out = self.memory.zones.outlines()
        way = self.memory.floor.way(self._here.position, spot.position, stop, self._clearance, keep_out)
        if destination.place and abs(spot.position.z - self._here.position.z) > _STOREY:
            raise Unreachable("it is on another storey")
        return way.relative_to(origin)

    def _known_origin(self) -> Pose:
        if self._origin is None:
            raise Unreachable("the building no longer matches the memory" if self._mismatched else "the robot is lost")
        return self._origin

    def _lasting(self, point: Pose) -> Pose:
        return compose(self._known_origin(), point)

    def _learn(self) -> None:
        assert self._last and self._observation
        stop, pixels = self._last, self._observation.rgb
        place = stop.destination.place if stop.destination else 0
        self.memory.learn(
            self._trip,
            self._instruction,
            place or self._here,
            chosen=stop.source in ("operator", "guidance"),
            picture=b"" if pixels is None else jpeg(pixels, _PICTURE),
        )
