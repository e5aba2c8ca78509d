"""`askwise trips` and `askwise erase`."""

import json
import sys
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from askwise.errors import InputError, warn
from askwise_cli import options
from askwise_cli.output import print_json, print_table

Journal = Annotated[Path, Argument(help="The recorder's folder.")]
Robot = Annotated[str, Option(help="Only this robot's trips, by its namespace.")]
Since = Annotated[
    str, Option(metavar="TIME", help="Only trips that began from then on, as 2030-01-31 or 2030-01-31T14:00.")
]
Until = Annotated[str, Option(metavar="TIME", help="Only trips that began before then. A date includes its whole day.")]
_SHOWN = 50  # of the latest trips, where no period is given
_WIDTH = 60  # characters of an instruction in the table


def _moment(text: str, flag: str, end: bool = False) -> float:
    try:
        moment = datetime.fromisoformat(text.strip().replace("Z", "+00:00"))
        if end and len(text.strip()) <= len("2030-01-31"):
            moment += timedelta(days=1)
        return moment.timestamp()
    except (ValueError, OverflowError):
        raise InputError(f"{flag} takes a date or a time, as 2030-01-31 or 2030-01-31T14:00, not {text!r}.") from None


def _read(journal: Path) -> list[dict[str, Any]]:
    from askwise.journal.index import JournalIndex
    from askwise.journal.reading import JournalReader
    from askwise.journal.trips import list_trips

    if not journal.is_dir():
        raise InputError(f"{journal}: is not a folder. Give the one that the recorder node writes.")
    if not JournalReader(journal, lambda _: None).files():
        raise InputError(f"{journal}: holds no journal. Give the folder that the recorder node writes.")
    with closing(JournalIndex(journal, lambda fault: warn(fault, "unreadable_line"), "trips")) as index:
        index.refresh()
        return list_trips(index)


def _steered_only(journal: Path, recorded: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The trips that no recorder kept. They may still have taught the memory, which always runs steered."""
    from askwise.journal.entries import Steered
    from askwise.journal.reading import JournalReader

    known = {trip["run_id"] for trip in recorded}
    found: dict[str, dict[str, Any]] = {}
    for entry in JournalReader(journal, lambda _: None, "steering").news():
        if isinstance(entry, Steered) and entry.run_id not in known:
            found.setdefault(entry.run_id, {"run_id": entry.run_id, "robot": entry.robot, "at": entry.at})
    return list(found.values())


def _during(found: list[dict[str, Any]], since: str, until: str) -> list[dict[str, Any]]:
    first = _moment(since, "--since") if since else float("-inf")
    end = _moment(until, "--until", end=True) if until else float("inf")
    if end <= first:
        raise InputError("--until must come after --since.")
    return [trip for trip in found if first <= trip["at"] < end]


def _row(trip: dict[str, Any]) -> tuple[object, ...]:
    told = trip["instruction"]
    why = "taken over" if trip["taken_over"] else trip["reason"] if trip["outcome"] != "stopped" else ""
    if not why and trip["verdict"] is False:
        why = "stopped at the wrong place"
    return (
        trip["started"][:16].replace("T", " "),
        trip["run_id"][:8],
        trip["robot"] or None,
        trip["result"],
        trip["asks"],
        told if len(told) <= _WIDTH else f"{told[: _WIDTH - 3]}...",
        why,
    )


def _print_trips(found: list[dict[str, Any]]) -> None:
    print_table([("started", "trip", "robot", "result", "asks", "instruction", "why"), *map(_row, found)])


def trips(
    journal: Journal,
    day: Annotated[str, Option(metavar="DATE", help="Only the trips of this day, as 2030-01-31.")] = "",
    since: Since = "",
    until: Until = "",
    robot: Robot = "",
    outcome: Annotated[
        str, Option(help="Only arrived, failed, unjudged or unfinished trips, or one outcome, such as help_timeout.")
    ] = "",
    as_json: options.Json = False,
) -> None:
    """List a journal's trips, oldest first, with each day's totals."""
    from askwise.journal.messages import OUTCOMES
    from askwise.journal.trips import RESULTS, select, totals_by_day

    known = (*RESULTS, *OUTCOMES[1:], "lost")
    if outcome and outcome not in known:
        raise InputError(f"--outcome is one of {', '.join(known)}, not {outcome!r}.")
    if day and (since or until):
        raise InputError("give --day, or --since and --until, but not both.")
    if day:
        since = until = datetime.fromtimestamp(_moment(day, "--day")).date().isoformat()
    found = select(_during(_read(journal), since, until), robot, outcome)
    days = totals_by_day(found)
    if as_json:
        # It is plain already, and may be long.
        print(json.dumps({"trips": found, "days": days}, allow_nan=False, check_circular=False))
        return
    if not found:
        print("There is no such trip.")
        return
    shown = found if since or until else found[-_SHOWN:]
    _print_trips(shown)
    if len(shown) < len(found):
        print(f"These are the last {len(shown)} of {len(found)}. Choose others with --day or --since.")
    print()
    print_table([tuple(days[0]), *(tuple(one.values()) for one in days if one["day"] >= shown[0]["day"])])


def _named(found: list[dict[str, Any]], erased: set[str], names: list[str]) -> set[str]:
    known, chosen = {trip["run_id"] for trip in found} | erased, set()
    for name in map(str.strip, names):
        matches = [name] if name in known else [run_id for run_id in known if name and run_id.startswith(name)]
        if len(matches) != 1:
            fault = f"{len(matches)} trips begin with" if matches else "there is no trip"
            raise InputError(f"{fault} {name!r}. `askwise trips --json` gives each trip's run_id.")
        chosen.add(matches[0])
    return chosen


def erase(
    journal: Journal,
    trip: Annotated[list[str] | None, Option(help="A trip's id, or its first characters. It may be repeated.")] = None,
    since: Since = "",
    until: Until = "",
    robot: Robot = "",
    pictures_only: Annotated[
        bool, Option("--pictures-only", help="Erase only the journal's pictures and maps of those trips.")
    ] = False,
    memory: Annotated[Path | None, Option(help="The memory's folder. [default: the one in the journal]")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    as_json: options.Json = False,
) -> None:
    """Erase a trip or a period for good: its words, its pictures, and what it taught the memory.

    Steering keeps each trip's id, time, number of asks and whether it arrived, so that its account stays true.
    """
    from askwise.journal.erasing import Erasures, erase_episodes, erase_pictures
    from askwise.journal.trips import select
    from askwise_robot.memory.erasing import erase_lessons

    if bool(trip) == bool(since or until):
        raise InputError("name what to erase: either --trip, or a period with --since and --until.")
    if memory and not memory.is_dir():
        raise InputError(f"{memory}: is not a folder. Give the navigator's memory folder.")
    recorded = _read(journal)
    found = select(_during([*recorded, *_steered_only(journal, recorded)], since, until), robot)
    earlier = Erasures(journal).episodes()
    run_ids = _named(found, earlier, trip) if trip else {one["run_id"] for one in found}
    listed = [one for one in recorded if one["run_id"] in run_ids]
    count = len(run_ids - earlier)
    what = f"{'the pictures of ' if pictures_only else ''}{count} trip{'' if count == 1 else 's'}"
    if not yes:
        if as_json or not sys.stdin.isatty():
            raise InputError(f"this would erase {what} for good. Add --yes to do it.")
        _print_trips(listed[-_SHOWN:])
        typer.confirm(f"Erase {what} for good?", abort=True)
    lessons = 0
    if pictures_only:
        erase_pictures(journal, run_ids)
    else:
        lessons = erase_lessons(memory or journal, trips=sorted(run_ids)) if run_ids else 0
        erase_episodes(journal, run_ids)
    if as_json:
        print_json({"erased": sorted(run_ids), "pictures_only": pictures_only, "lessons": lessons})
    elif pictures_only:
        print(f"Erased {what}.")
    else:
        print(f"Erased {what}, and {lessons} of the memory's lessons. Steering's account is unchanged.")
        print("Copies, backups, bags and ROS's logs are not touched.")
        if any(one["result"] == "unfinished" for one in listed):
            print("A trip that is still under way can teach the memory as it ends. Run this again once it has ended.")


COMMANDS = (trips, erase)
