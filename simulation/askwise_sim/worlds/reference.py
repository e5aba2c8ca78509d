"""The teacher that follows an episode's reference route, and the choice between it and the shortest way."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from askwise.errors import InputError, warn
from askwise_sim.world import World

TeacherKind = Literal["shortest", "reference"]
_MANY = 0.05  # of the routes. Under 1% of R2R's, R2R-CE's and REVERIE's are detours
_FAR_ROUND = 1.5  # times the shortest way


class Detour(NamedTuple):
    """A reference that is longer than the shortest way by more than the success radius."""

    route: str
    length: float
    shortest: float


class RoutedWorld(World):
    """A world whose episodes each have a reference route.

    Attributes:
        wanted_teacher: "shortest" or "reference", if it is set before the first episode. With None, the routes decide.
    """

    wanted_teacher: str | None = None

    @abstractmethod
    def detours(self) -> Iterable[Detour]:
        """The routes whose reference is much longer than the shortest way."""

    @cached_property
    def teacher_kind(self) -> TeacherKind:
        """Which way the teacher takes. By default, it follows the references if more than a few are detours."""
        if self.wanted_teacher == "reference":
            return "reference"
        if self.wanted_teacher not in (None, "shortest"):
            raise InputError(f"the teacher is shortest or reference, not {self.wanted_teacher!r}.")
        detours, routes = {one.route: one for one in self.detours()}, {episode.route for episode in self.episodes}
        many = len(detours) > _MANY * len(routes)
        if many and self.wanted_teacher is None:
            return "reference"
        if many or any(one.length > _FAR_ROUND * one.shortest for one in detours.values()):
            worst = max(detours.values(), key=lambda one: one.length - one.shortest)
            warn(
                f"{len(detours)} of {len(routes)} reference routes are not the shortest way: route {worst.route} is "
                f"{worst.length:.1f} m where {worst.shortest:.1f} m would do. The teacher heads for the goal, so there "
                "its labels contradict the instructions. Give --teacher reference to follow the routes.",
                "teacher_cuts_corners",
            )
        return "shortest"


def skippable(due: int, metres: Sequence[float], radius: float) -> range:
    """The points of a reference route that may come next, for a robot that is `metres` from each.

    They are the one that is `due`, and those that follow it without leaving the `radius`. So a small corner may be cut,
    and a loop may not.
    """
    last = due
    while last + 1 < len(metres) and max(metres[last], metres[last + 1]) <= radius:
        last += 1
    return range(due, last + 1)


def advance(due: int, metres: Sequence[float], radius: float, near: float) -> int:
    """The point that is due after the robot has been here. It passes a point within `near`, except for the last."""
    passed = next((point for point in skippable(due, metres, radius) if metres[point] <= near), None)
    return due if passed is None else min(passed + 1, len(metres) - 1)
