"""How many decisions a trip takes in each of Habitat's action spaces, when the teacher drives."""

import argparse
from contextlib import closing
from pathlib import Path
from statistics import fmean

from askwise_sim import Episode, World, WorldSpec


def follow_teacher(world: World, episode: Episode) -> tuple[float, int, int]:
    """Success, decisions, and those with several right actions. It stops as soon as that is right."""
    trip, several = world.start(episode), 0
    candidates = trip.observe().candidates
    for decisions in range(1, world.max_steps + 1):  # noqa: B007
        right = trip.teacher(candidates)
        several += len(right) > 1
        if not right or any(candidates[index].stop for index in right):
            break
        trip.execute(candidates[right[0]], right[0])
        if world.action_space == "waypoints":  # the four actions never change, and need no rendering
            candidates = trip.observe().candidates
    return trip.metrics()["success"], decisions, several


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("habitat_python", type=Path)
    parser.add_argument("--houses", type=int, default=100)
    given = parser.parse_args()
    for space in ("waypoints", "vln-ce"):
        spec = WorldSpec(given.houses, routes=1, habitat_python=given.habitat_python, action_space=space)
        with closing(spec.open()) as world:
            success, decisions, several = map(
                fmean, zip(*(follow_teacher(world, e) for e in world.episodes), strict=True)
            )
        print(
            f"{space}: success {success:.2f}, {decisions:.1f} decisions, {several / decisions:.0%} with several right"
        )


if __name__ == "__main__":
    main()
