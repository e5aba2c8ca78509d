import argparse
import json
import sys
from pathlib import Path

from askwise import InputError
from askwise.files import write_text
from askwise_cli.output import strict
from benchmarks.r2r.datasets import Dataset, train_all
from benchmarks.r2r.paper import reproduce, through_ros


def main() -> None:
    parser = argparse.ArgumentParser(prog="make r2r")
    parser.add_argument("data", type=Path, help="holds connectivity/, captions/, r2r/ and reverie/")
    parser.add_argument("--build", type=Path, default=Path("build/r2r"))
    arguments = parser.parse_args()
    r2r, reverie = (Dataset(name, arguments.data, arguments.build) for name in ("R2R", "REVERIE"))
    r2r.check()
    reverie.check()
    train_all([r2r, reverie])
    summary = {"format": "askwise.r2r_summary", "version": 1, **reproduce(r2r)}
    summary["reverie"] = reproduce(reverie)
    summary["ros"] = through_ros(r2r)
    path = arguments.build / "summary.json"
    write_text(path, json.dumps(strict(summary), indent=1) + "\n")
    print(f"\nSummary: {path}")


try:
    main()
except InputError as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)
