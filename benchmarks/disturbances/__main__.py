"""`.venv/bin/with-ros .venv/bin/python -m benchmarks.disturbances [--ros] [--waffle] [--trips N] [KIND ...]`

Or `--layout FILE`, which runs one layout of hazards, or `--generated N`, which runs so many seeded ones.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import count, islice
from pathlib import Path

from pydantic import ValidationError

from askwise import RolloutWriter, calibrate, read_rollouts
from benchmarks.disturbances.course import Course
from benchmarks.disturbances.hardware import ROUND, WAFFLE, Build
from benchmarks.disturbances.hazards import run_generated, run_layout
from benchmarks.disturbances.kinds import KINDS
from benchmarks.disturbances.layouts import Layout
from benchmarks.disturbances.stepped import TripResult, stepped_trip


def _through_ros(build: Build, stack: ExitStack) -> Callable[[Course], TripResult]:
    import rclpy

    from benchmarks.disturbances.on_ros import RosRobot
    from benchmarks.robot.rig import Rig

    # With this calibration it acts on a clear favourite, and asks when the scores are equal.
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    with RolloutWriter(folder / "rollouts.jsonl") as writer:
        for episode in range(20):
            writer.step(str(episode), [1.0, 0.0], 0)
        writer.end_all()
    calibrate(read_rollouts(folder / "rollouts.jsonl")).save(folder / "calibration.json")
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    rclpy.init()
    stack.callback(rclpy.shutdown)
    return RosRobot(stack.enter_context(closing(Rig(folder))), build, folder / "calibration.json").trip


def _disturbed_trips(kind: str, build: Build, drive: Callable[[Course], TripResult]) -> Iterator[TripResult]:
    """A trip that arrives unharmed before its disturbance could begin shows nothing, and is left out."""
    for seed in count(1000 * list(KINDS).index(kind)):
        course = Course(seed, build)
        KINDS[kind].arrange(course.hardware)
        trip = drive(course)
        if not course.hardware.due or trip.collided or not trip.arrived:
            yield trip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"any of: {', '.join(KINDS)}; all by default")
    parser.add_argument("--trips", type=int, default=5, help="for each kind, each in another house")
    parser.add_argument("--ros", action="store_true", help="through the three nodes, and not in lock step")
    parser.add_argument("--waffle", action="store_true", help="a rectangular base with a low camera and a laser")
    parser.add_argument("--layout", type=Path, help="a JSON file with one robot in one place")
    parser.add_argument("--stamp-error", type=float, default=0.0, help="seconds by which its frames' stamps are off")
    parser.add_argument("--json", action="store_true", help="print the layout's result as JSON, with the true track")
    parser.add_argument("--generated", type=int, default=0, help="the number of seeded layouts to run")
    parser.add_argument("--first", type=int, default=0, help="the first of their seeds")
    parser.add_argument("--save", type=Path, help="a file for their results, from which a later run goes on")
    options = parser.parse_args()
    if options.layout:
        try:
            result = run_layout(Layout.model_validate_json(options.layout.read_bytes()), options.stamp_error)
        except (OSError, ValidationError) as error:
            parser.error(f"{options.layout}: {error}")
        print(json.dumps(result) if options.json else {key: result[key] for key in result if key != "track"})
        sys.exit(not (options.json or result["passed"]))
    if options.generated:
        summary = run_generated(range(options.first, options.first + options.generated), options.save)
        print(json.dumps(summary))
        sys.exit(bool(summary["harmed"]))
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"there is no kind {min(unknown)!r}")
    build, failed = WAFFLE if options.waffle else ROUND, False
    with ExitStack() as stack:
        drive = _through_ros(build, stack) if options.ros else stepped_trip
        for name in options.kinds or KINDS:
            trips = list(islice(_disturbed_trips(name, build, drive), options.trips))
            verdicts = [trip.verdict(KINDS[name].cause) for trip in trips]
            failed |= not {"collided", "ended otherwise"}.isdisjoint(verdicts)
            seconds, looking = sum(trip.seconds for trip in trips), sum(trip.looking_seconds for trip in trips)
            figures = {
                "trip_seconds": seconds / len(trips),
                "mean_speed": sum(trip.metres for trip in trips) / seconds,
                "looking_share": looking / seconds,
                "look_seconds": looking / max(1, sum(trip.looks for trip in trips)),
            }
            line = {"kind": name, **Counter(verdicts), **{key: round(value, 3) for key, value in figures.items()}}
            print(json.dumps(line | {"causes": [trip.message for trip in trips if not trip.arrived]}), flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
