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

from playwright.sync_api import Browser, sync_playwright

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
def console(journal: Path) -> Iterator[str]:
    """Gives its address."""
    log = journal / "console.log"
    process = start_node("console", "/history_benchmark", {"port": 0, "journal": journal}, log)
    try:
        while not (found := re.search(r"the console is at (\S+)", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield found[1]
    finally:
        stop_nodes(process)


def time_page(browser: Browser, url: str) -> float:
    """From the click on History until the latest day's trips are all on the page."""
    page = browser.new_page()
    page.set_default_timeout(1_800_000)
    page.goto(url)
    tab = page.get_by_role("button", name="History")
    tab.wait_for()
    began = time.monotonic()
    tab.dispatch_event("click")
    page.wait_for_function(f"() => document.querySelectorAll('.past').length === {_TRIPS_A_DAY}")
    seconds = time.monotonic() - began
    page.close()
    return round(seconds, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    days = parser.parse_args().days
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        journal = Path(scratch)
        write_journal(journal, days)
        megabytes = round(sum(file.stat().st_size for file in journal.iterdir()) / 1e6)
        first, *indexed = (time_command(journal, days * _TRIPS_A_DAY) for _ in range(1 + _REPEATS))
        # The console's two indexes would take as long again to make, and hold the same.
        for keeper in ("history", "console"):
            shutil.copy(journal / ".trips-index-1.sqlite", journal / f".{keeper}-index-1.sqlite")
        browser = playwright.chromium.launch(
            executable_path=os.environ.get("ASKWISE_CHROMIUM") or shutil.which("chromium")
        )
        with console(journal) as url:
            restarted, *running = (time_page(browser, url) for _ in range(1 + _REPEATS))
    result = {
        "trips": days * _TRIPS_A_DAY,
        "megabytes": megabytes,
        "command_first": first,
        "command_indexed": {key: median(one[key] for one in indexed) for key in first},
        "page_just_after_a_restart": restarted,
        "page": median(running),
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
