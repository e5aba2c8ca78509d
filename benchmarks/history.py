"""How long a year of 100 trips a day takes to open: `askwise trips`, and the console's history in a real browser.

Run it under `with-ros`: python -m benchmarks.history
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Page, sync_playwright

from askwise.journal.entries import Decided, Ended, Entry, Executed, Judged, Started
from askwise_nodes.plumbing.processes import start_node, stop_nodes

_TRIPS_A_DAY = 100
_STEPS = 6
_CANDIDATES = 6
_REPEATS = 3


def write_journal(folder: Path, days: int) -> None:
    """One file a day. Each trip asks twice, and gets a verdict."""
    shared = {"run_id": "RUN", "at": 0.5}
    entries: list[Entry] = [Started.model_validate(shared | {"instruction": "Go to the kitchen.", "robot": "/"})]
    for step in range(_STEPS):
        here = shared | {"observation_id": str(uuid.uuid4()), "step": step}
        scores = {"logits": [0.123456789] * _CANDIDATES, "labels": ["2.1 m ahead left"] * _CANDIDATES}
        entries.append(Decided.model_validate(here | scores | {"actions": [0], "proposed": 0, "ask": step < 2}))
        motion = {"executed": 0, "helped": step < 2, "path": [(step, 0), (step + 1, 0)]}
        entries.append(Executed.model_validate(here | motion))
    entries.append(Ended.model_validate(shared | {"steps": _STEPS, "outcome": "stopped"}))
    entries.append(Judged.model_validate(shared | {"arrived": True}))
    lines = "".join(entry.model_dump_json() + "\n" for entry in entries)
    first = time.mktime((2030, 1, 1, 6, 0, 0, 0, 0, -1))
    for day in range(days):
        starts = (first + 86400 * day + 500 * trip for trip in range(_TRIPS_A_DAY))
        text = "".join(lines.replace("RUN", str(uuid.uuid4())).replace('"at":0.5', f'"at":{at}') for at in starts)
        (folder / f"steps-{time.strftime('%Y%m%d', time.gmtime(first + 86400 * day))}T060000Z-000000.jsonl").write_text(
            text
        )


def time_command(journal: Path, trips: int) -> dict[str, float]:
    """On the clock and on the processor, with Python's start."""
    began, before = time.monotonic(), os.times()
    command = [sys.executable, "-m", "askwise_cli", "trips", str(journal), "--json"]
    output = subprocess.check_output(command)
    seconds, after = time.monotonic() - began, os.times()
    assert len(json.loads(output)["trips"]) == trips
    processor = after.children_user + after.children_system - before.children_user - before.children_system
    return {"seconds": round(seconds, 2), "processor_seconds": round(processor, 2)}


@contextmanager
def console(journal: Path) -> Iterator[tuple[str, psutil.Process]]:
    """Gives its address and its process."""
    log = journal / "console.log"
    process = start_node("console", "/history_benchmark", {"port": 0, "journal": journal}, log)
    try:
        while not (found := re.search(r"the console is at (\S+)", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.02)
        yield found[1], psutil.Process(process.pid)
    finally:
        stop_nodes(process)


def time_page(page: Page, url: str, server: psutil.Process) -> dict[str, float]:
    """From asking for the page until the latest day's trips are all on it. The processor time is the console's."""
    began, before = time.monotonic(), sum(server.cpu_times()[:2])
    page.goto(url)
    page.get_by_role("button", name="History").dispatch_event("click")
    page.wait_for_function(f"() => document.querySelectorAll('.past').length === {_TRIPS_A_DAY}")
    seconds, processor = time.monotonic() - began, sum(server.cpu_times()[:2]) - before
    return {"seconds": round(seconds, 2), "processor_seconds": round(processor, 2)}


def medians(timings: list[dict[str, float]]) -> dict[str, float]:
    return {key: median(one[key] for one in timings) for key in timings[0]}


def measure(journal: Path, days: int) -> dict[str, object]:
    trips = days * _TRIPS_A_DAY
    result: dict[str, object] = {"trips": trips}
    if not any(journal.iterdir()):
        write_journal(journal, days)
        result["command_first"] = time_command(journal, trips)
        # The console's two indexes would hold the same, and each take as long again to make.
        for keeper in ("history", "console"):
            shutil.copy(journal / ".trips-index-1.sqlite", journal / f".{keeper}-index-1.sqlite")
    result["megabytes"] = round(sum(file.stat().st_size for file in journal.glob("*.jsonl")) / 1e6)
    result["command"] = medians([time_command(journal, trips) for _ in range(_REPEATS)])
    with sync_playwright() as playwright:
        chromium = os.environ.get("ASKWISE_CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(300_000)
        with console(journal) as (url, server):
            result["page_just_after_a_restart"] = time_page(page, url, server)
            result["page"] = medians([time_page(page, url, server) for _ in range(_REPEATS)])
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--journal", type=Path, help="A folder that keeps the journal and its indexes for another run.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        journal = given.journal or Path(scratch)
        journal.mkdir(exist_ok=True)
        print(json.dumps(measure(journal, given.days), indent=2))


if __name__ == "__main__":
    main()
