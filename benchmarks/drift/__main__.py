import argparse
import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from askwise import AskwiseWarning, Calibration, Gate, calibrate, read_rollouts
from askwise.io.files import write_text
from askwise_cli.output import print_table, strict
from askwise_policies import DEMO_BUNDLE, Policy, load_policy
from askwise_sim import Driving, Episode, World, WorldSpec, as_rollouts, run_episodes
from benchmarks.drift.audits import coverage_after
from benchmarks.drift.streams import alarm_after, delays, false_alarms, measure, shuffled, with_reference
from benchmarks.r2r.datasets import Dataset
from benchmarks.running import run

REFERENCE, QUIET, SHIFTED = 500, 100, 500  # episodes: in the reference, before the shift, and after it
STREAMS, AUDITS, SPLITS = 200, 200, 100
LABELLED = (0.0, 0.1, 1.0)
TARGET_DELAY = 50


def show(title: str, rows: Sequence[dict[str, Any]]) -> Sequence[dict[str, Any]]:
    print(f"\n== {title}")
    print_table([list(rows[0]), *(list(row.values()) for row in rows)])
    return rows


def recalibrated(
    old: Calibration, world: World, policy: Policy, episodes: Sequence[Episode] | None = None
) -> list[dict[str, Any]]:
    return [
        coverage_after(
            old, list(run_episodes(world, policy, driving, episodes)), driving.conditions(world, policy), AUDITS, SPLITS
        )
        for driving in (Driving("assisted", Gate(old)), Driving("teacher"))
    ]


def houses() -> dict[str, Any]:
    """The demo policy, with help under a frozen rule, moves from homes to offices."""
    policy, rng = load_policy(DEMO_BUNDLE), np.random.default_rng(0)

    def record(world: World, driving: Driving) -> Any:
        return as_rollouts(list(run_episodes(world, policy, driving)), driving.conditions(world, policy))

    helping = Driving("assisted", Gate(calibrate(record(WorldSpec(300, "rule", routes=1).open(), Driving()))))
    in_homes = record(WorldSpec(1500, "drift", routes=1).open(), helping)
    old, offices = calibrate(in_homes), WorldSpec(800, "drift", routes=1, style="office").open()
    homes, shifted = measure(old, in_homes), measure(old, record(offices, helping))
    result = {"false_alarms": show("Unshifted homes", [false_alarms(old, homes, 1000, REFERENCE, 1000)])}
    rows = []
    for labelled in LABELLED:
        alarms = []
        for _ in range(STREAMS):
            order = shuffled(homes, rng)
            stream = order[REFERENCE : REFERENCE + QUIET] + shuffled(shifted, rng)[:SHIFTED]
            alarms.append(alarm_after(with_reference(old, order[:REFERENCE]), stream, labelled, rng))
        delay = delays(alarms, QUIET)
        rows.append({"labelled": labelled, **delay, "met": delay["median"] <= TARGET_DELAY})
    result["delay"] = show(f"Episodes to an alarm, in offices after {QUIET} homes", rows)
    result["recalibration"] = show(f"Offices, after {AUDITS} audits", recalibrated(old, offices, policy))
    return result


def r2r(dataset: Dataset) -> dict[str, Any]:
    """From val-seen to val-unseen, with the files that `make r2r` leaves."""
    rng, old = np.random.default_rng(0), calibrate(read_rollouts(dataset.folder / "val_seen.jsonl.gz"))
    unseen = measure(old, read_rollouts(dataset.folder / "val_unseen.jsonl.gz"))
    rows = []
    for labelled in LABELLED:
        streams = (list({one.name.route: one for one in shuffled(unseen, rng)}.values()) for _ in range(STREAMS))
        rows.append({"labelled": labelled, **delays([alarm_after(old, one, labelled, rng) for one in streams])})
    world = dataset.world("val_unseen").open()
    one_a_route = {world.episodes[i].route: world.episodes[i] for i in rng.permutation(len(world.episodes))}
    after = recalibrated(old, world, load_policy(dataset.bundle), list(one_a_route.values()))
    return {
        "delay": show(f"R2R: episodes to an alarm, of {len(one_a_route)} val-unseen routes", rows),
        "recalibration": show(f"R2R val-unseen, after {AUDITS} audits", after),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drift")
    parser.add_argument("--r2r", type=Path, metavar="DATA", help="run on R2R in place of generated houses")
    parser.add_argument("--build", type=Path, default=Path("build"), help="holds r2r/, from `make r2r`")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", AskwiseWarning)  # the old calibration is used outside its conditions on purpose
    result = r2r(Dataset("R2R", arguments.r2r, arguments.build / "r2r")) if arguments.r2r else houses()
    path = arguments.build / "drift" / ("r2r.json" if arguments.r2r else "houses.json")
    write_text(path, json.dumps(strict({"format": "askwise.drift_summary", "version": 1, **result}), indent=1) + "\n")
    print(f"\nSummary: {path}")


run(main)
