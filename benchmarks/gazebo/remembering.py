"""Trips of a robot that remembers: with a localiser, and an operator who also answers "Which of these?"."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from statistics import mean
from typing import Any

from askwise_msgs.msg import HelpRequest
from askwise_msgs.srv import ChoosePlace
from tf2_msgs.msg import TFMessage

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.feeds import stamp_of
from askwise_nodes.simulator.localiser import link_message
from askwise_policies.geometry import Pose, compose
from benchmarks.gazebo.house import ARRIVAL, House
from benchmarks.gazebo.household import household_errands
from benchmarks.gazebo.localiser import StandInLocaliser
from benchmarks.gazebo.saved_run import SavedRun
from benchmarks.gazebo.trips import Trial, TripRecord

LATE = 10  # trips
_LINK_PERIOD = 0.2  # simulated seconds, as for a localiser that follows the laser


class RememberingTrial(Trial):
    """Nothing publishes a `map` topic, so the robot knows only the floor that it has seen."""

    def __init__(self, simulator: str, house: House, arguments: Mapping[str, str], folder: Path, seed: int) -> None:
        super().__init__(simulator, house, arguments, folder)
        self._services["choose_place"] = self._node.create_client(ChoosePlace, "choose_place")
        self._links = self._node.create_publisher(TFMessage, "/tf", qos.EXCHANGE)
        self._localiser = StandInLocaliser(seed)
        self._linked_at = 0.0

    def close(self) -> None:
        super().close()
        self._node.destroy_node()

    def _spin(self) -> None:
        super()._spin()
        if min(self._truth.heard_at, self._odometry.heard_at) > 0 and self._now() >= self._linked_at + _LINK_PERIOD:
            self._linked_at = self._now()
            self._publish_link()

    def _publish_link(self) -> None:
        odometry = self._odometry.read()
        lag, speed = self._now() - stamp_of(odometry), odometry.twist.twist
        since = Pose(speed.linear.x * lag, 0.0, 0.0, speed.angular.z * lag)
        believed = compose(pose_from_message(odometry.pose.pose), since)
        origin = self._localiser.odometry_in_map(self._pose(), believed, self._now())
        self._links.publish(link_message(odometry.header.stamp, origin, odometry.header.frame_id))

    def _answer(self, request: HelpRequest, trip: TripRecord) -> Pose | None:
        """It chooses an offered place if that is the goal, and otherwise answers as for any request."""
        odometry = pose_from_message(self._odometry.read().pose.pose)
        for place in request.places:
            truly = compose(self._pose(), Pose(place.position.x, place.position.y).relative_to(odometry))
            if self._house.metres(truly, trip.errand.goal) <= ARRIVAL:
                choice = ChoosePlace.Request(request_id=request.id, place=place.id, responder="simulated operator")
                if self._call("choose_place", choice).accepted:
                    self._log(request, self._pose(), f"chose the place {place.label!r}")
                    return truly
        return super()._answer(request, trip)


def remembered_trips(
    simulator: str, house: House, arguments: Mapping[str, str], count: int, seed: int, saved: SavedRun, folder: Path
) -> Generator[TripRecord, None, None]:
    """A household's trips, beginning with those that are saved.

    Halfway, the nodes and the simulator are started again, so that odometry begins at another place.
    """
    errands = household_errands(house, count, seed)
    arguments = {"journal": str(saved.journal), **arguments, "memory": "true"}
    for half in (range(count // 2), range(count // 2, count)):
        done = [trip for number in half if (trip := saved.load(f"trip-{number + 1}"))]
        yield from done
        if not (left := half[len(done) :]):
            continue
        logs = folder / f"from-trip-{left[0] + 1}"
        logs.mkdir(exist_ok=True)
        with closing(RememberingTrial(simulator, house, arguments, logs, seed + left[0])) as trial:
            trial.start()
            for number in left:
                trip = trial.run(errands[number], helped=True)
                saved.save(f"trip-{number + 1}", trip)
                yield trip


def memory_summary(trips: Sequence[TripRecord]) -> dict[str, Any]:
    """Each trip also gets a verdict, which is not among its asks."""
    late = trips[-LATE:]
    return {
        "trips": len(trips),
        "arrived": sum(trip.arrived for trip in trips),
        "collisions": sum(len(trip.touched) for trip in trips),
        "asks": mean(trip.asks for trip in trips),
        "late_asks": mean(trip.asks for trip in late),
        "late_seconds": mean(trip.seconds for trip in late),
    }
