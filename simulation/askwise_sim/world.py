"""The interface of a simulated world."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from askwise.conditions import Conditions
from askwise_policies import Candidate, Observation
from askwise_robot.trip.codes import MotionEnd
from askwise_robot.trip.settings import MAX_STEPS


class _NoneRight(list[int]):
    def __reduce__(self) -> str:
        return "NONE_RIGHT"  # so that a copy, or one from another process, is still this one

    def __repr__(self) -> str:
        return "NONE_RIGHT"


# A teacher's answer where it knows that no candidate is right. It holds no index, and is told from [] by `is`.
NONE_RIGHT: list[int] = _NoneRight()


@dataclass(frozen=True)
class Episode:
    """One instruction to follow.

    Args:
        id: A name that no other episode of the world has.
        scene: The building that it takes place in.
        route: The path that it follows. Episodes that share a route are not independent.
        instruction: What the robot is told.
    """

    id: str
    scene: str
    route: str
    instruction: str


class Trip(ABC):
    """A simulated robot that is on its way through one episode. A world's `start` returns one."""

    @abstractmethod
    def observe(self) -> Observation:
        """What the robot senses now. Calling it again changes nothing."""

    @abstractmethod
    def teacher(self, candidates: Sequence[Candidate]) -> list[int]:
        """The indices of the right `candidates`, judged against the best move that the world has.

        Return `NONE_RIGHT` if none of them is right, which counts as a miss. Return [] if the world cannot tell.
        """

    @abstractmethod
    def execute(self, candidate: Candidate, index: int) -> MotionEnd | None:
        """Carry out a `candidate` other than STOP, which was at `index` among those scored.

        Return None if the motion arrived, or else "blocked", "failed" or "world_ended".
        """

    def stop_here(self) -> MotionEnd | None:
        """Called when STOP is chosen. It returns what `execute` does."""
        return None

    def fork(self) -> "Trip | None":
        """Return an independent copy.

        The default, None, says that repeating its actions from the start gives the same.
        """
        return None

    @abstractmethod
    def metrics(self) -> dict[str, float]:
        """The metrics if it stopped here: success, and any of oracle_success, spl, nav_error, length and ndtw."""

    @abstractmethod
    def trajectory(self) -> list[Any]:
        """The places passed, as JSON values in the submission format of the world's benchmark."""


class World(ABC):
    """A simulator with its episodes. Subclass it, set `action_space` and `episodes`, and write `start`.

    Attributes:
        action_space: The name of the kind of candidates that it offers.
        episodes: Its episodes.
        max_steps: The step limit of its benchmark.
        side_by_side: Whether several of its trips may be under way at once, which lets the policy run in batches.
        success_needs_stop: Whether its benchmark fails an episode that reaches the step limit.
        collisions: The collisions in all of its trips so far, if it counts them.
        described: Conditions that are known from outside the world, such as the kind of its scenes.
    """

    action_space: str
    episodes: Sequence[Episode]
    max_steps: int = MAX_STEPS
    side_by_side: bool = False
    success_needs_stop: bool = False
    collisions: int | None = None
    described: Conditions = Conditions()

    @abstractmethod
    def start(self, episode: Episode) -> Trip:
        """Put a robot at the start of an `episode`."""

    def conditions(self) -> Conditions:
        """What a guarantee made here depends on: `world`, `scenes`, `look`, `teacher`, and `motion` if not ideal."""
        return self.described

    @property
    def has_body(self) -> bool:
        """Whether the robot's own perception and control drive in it. A world declares that as `motion="robot"`."""
        return self.conditions().motion == "robot"

    def usable(self, episodes: Sequence[Episode]) -> Sequence[Episode]:
        """Those of the `episodes` that can be run. A world that leaves any out warns of them, with the cause."""
        return episodes

    def batches(self, episodes: Sequence[Episode], size: int) -> Iterator[Sequence[Episode]]:
        """Cut `episodes`, in their order, into groups of at most `size` that may be under way at once."""
        size = size if self.side_by_side else 1
        return (episodes[start : start + size] for start in range(0, len(episodes), size))

    def close(self) -> None:  # noqa: B027
        """End any process that the world started."""
