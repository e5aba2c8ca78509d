import argparse
import os
import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from askwise import InputError
from benchmarks.r2r.datasets import Dataset
from benchmarks.running import run
from benchmarks.speed import driver, fleet, navigator, rollouts, scale, startup
from benchmarks.speed.timing import Row

_PARTS = (
    "rollouts",
    "startup",
    "driver",
    "decide",
    "calibration",
    "blocks",
    "columns",
    "lines",
    "ranking",
    "monitoring",
    "journal",
    "certification",
    "navigator",
)


def _rows(part: str, data: Path | None, build: Path, share: float) -> Iterator[Row]:
    if part in ("decide", "calibration"):
        from benchmarks.speed import conformal  # late: torch's objects slow the garbage collector for everyone

        yield from getattr(conformal, part)()
    elif part in ("ranking", "monitoring", "journal", "certification"):
        yield from getattr(fleet, part)(share)
    elif part != "rollouts":
        yield from getattr({"startup": startup, "driver": driver, "navigator": navigator}.get(part, scale), part)()
    elif data is None:
        print("| R2R rollouts | | | | | Skipped: needs DATA=folder, as for `make r2r` |")
    elif not (dataset := Dataset("R2R", data, build)).bundle.exists():
        raise InputError(f"{dataset.bundle} is missing. `make r2r DATA={data}` trains it.")
    else:
        yield from rollouts.r2r(dataset)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench")
    parser.add_argument("--data", type=Path, help="as for `make r2r`")
    parser.add_argument("--build", type=Path, default=Path("build/r2r"), help="holds the trained bundle")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--scale", type=float, default=1.0, help="of the sizes for the last four parts")
    arguments = parser.parse_args()
    versions = ", ".join(f"{n} {metadata.version(n)}" for n in ("numpy", "onnxruntime", "torch", "torchcp", "mapie"))
    print(f"Python {platform.python_version()}, {versions}; {os.cpu_count()} {platform.machine()} cores. CPU times.\n")
    print("| What | Askwise | Beside | Result | Target | |\n|---|---|---|---|---|---|")
    missed = False
    for part in arguments.only:
        for row in _rows(part, arguments.data, arguments.build, arguments.scale):
            print(row, flush=True)
            missed |= not row.met
    return int(missed)


run(main)
