import argparse
import json
from pathlib import Path
from typing import Any

from askwise.io.files import read_json, write_text
from askwise_cli.output import strict
from benchmarks.r2r.certified import certified
from benchmarks.r2r.datasets import Dataset, train_all
from benchmarks.r2r.paper import reproduce, through_ros
from benchmarks.r2r.remembering import R2R, REVERIE, draw_asks, remembering
from benchmarks.running import run


def main() -> None:
    parser = argparse.ArgumentParser(prog="make r2r")
    parser.add_argument("data", type=Path, help="holds connectivity/, captions/, r2r/ and reverie/")
    parser.add_argument("--build", type=Path, default=Path("build/r2r"))
    parser.add_argument("--only-certify", action="store_true", help="add the certified figures to the summary")
    parser.add_argument(
        "--only-memory",
        nargs="*",
        metavar="SETTING",
        help=f"add memory's figures to the summary: all, or those of {', '.join(REVERIE | R2R)}",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.only_memory or ()) - {*REVERIE, *R2R}:
        parser.error(f"--only-memory has no setting {min(unknown)}")
    r2r, reverie = (Dataset(name, arguments.data, arguments.build) for name in ("R2R", "REVERIE"))
    r2r.check()
    path = arguments.build / "summary.json"
    summary: dict[str, Any] = {"format": "askwise.r2r_summary", "version": 1}
    if arguments.only_memory is not None:
        reverie.check()
        reverie.train()
        summary |= read_json(path) if path.exists() else {}
    elif arguments.only_certify:
        r2r.train()
        summary |= read_json(path) if path.exists() else {}
    else:
        reverie.check()
        train_all([r2r, reverie])
        summary |= reproduce(r2r) | {"reverie": reproduce(reverie), "ros": through_ros(r2r)}
    if arguments.only_memory is None:
        summary |= certified(r2r)
    if not arguments.only_certify:
        summary["memory"] = summary.get("memory", {}) | remembering(reverie, r2r, arguments.only_memory or ())
        if {"with_follower", "without_memory"} <= summary["memory"].keys():
            draw_asks(summary["memory"], arguments.build / "memory.png")
    write_text(path, json.dumps(strict(summary), indent=1) + "\n")
    print(f"\nSummary: {path}")


run(main)
