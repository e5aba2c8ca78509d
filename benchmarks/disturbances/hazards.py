"""Runs layouts, and judges each by what it must do."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.disturbances.generated import generate
from benchmarks.disturbances.layouts import Layout, LayoutCourse
from benchmarks.disturbances.stepped import stepped_trip

_STAMP_ERRORS = (0.0, 0.05, 0.0, -0.05)  # seconds; generated layouts take these in turn


def run_layout(layout: Layout, stamp_error: float = 0.0, seed: int = 0) -> dict[str, Any]:
    course = LayoutCourse(layout, seed, stamp_error)
    trip = stepped_trip(course)
    passed = not trip.collided and trip.metres >= layout.least_metres
    if layout.must == "arrive":
        passed &= trip.arrived and (layout.most_asks is None or trip.asks <= layout.most_asks)
    return {
        "passed": bool(passed),
        "arrived": trip.arrived,
        "harmed": trip.collided,
        "asks": trip.asks,
        "seconds": round(trip.seconds, 2),
        "metres": round(trip.metres, 2),
        "message": trip.message,
        "track": course.hardware.track,
    }


def run_generated(seeds: range, saved: Path | None) -> dict[str, Any]:
    """Each result is added to `saved` as a line, and a later run goes on from those."""
    lines = saved.read_text().splitlines() if saved and saved.exists() else []
    results = {result["seed"]: result for result in map(json.loads, lines)}
    for seed in seeds:
        if seed not in results:
            hazard, layout = generate(seed)
            results[seed] = {"seed": seed, "hazard": hazard, "must": layout.must}
            results[seed] |= run_layout(layout, _STAMP_ERRORS[seed % len(_STAMP_ERRORS)], seed)
            del results[seed]["track"]
            if saved:
                with saved.open("a") as file:
                    print(json.dumps(results[seed]), file=file)
    done = [results[seed] for seed in seeds]
    in_sight = [result for result in done if result["must"] == "arrive"]
    return {
        "layouts": len(done),
        "harmed": [result["seed"] for result in done if result["harmed"]],
        "with_a_way_in_sight": len(in_sight),
        "of_those_arrived": sum(result["arrived"] for result in in_sight),
        "missed": dict(Counter(result["hazard"] for result in in_sight if not result["arrived"])),
        "others_arrived": sum(result["arrived"] for result in done if result["must"] != "arrive"),
    }
