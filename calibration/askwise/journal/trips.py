"""A journal as its owner sees it: a list of trips, and each day's totals, in this machine's time zone."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from askwise.journal.episodes import FieldEpisode
from askwise.journal.index import JournalIndex

TripRow = dict[str, Any]
FINISHED = ("stopped", "world_ended")  # the outcomes after which only a verdict can tell whether the robot arrived
RESULTS = ("arrived", "failed", "unjudged", "unfinished")
_DIGEST = "trips-1"  # a change to `summarise` or `dated` needs a new name, as indexes keep their results
_LATEST = 2.5e11  # seconds, near the last that a date can show


def summarise(episode: FieldEpisode) -> TripRow:
    """One trip's row. `verdict` is what a person said, and `arrived` is how the trip counts, or None if unknown."""
    info, ended = episode.info, episode.ended
    outcome = ended.outcome if ended else "lost" if episode.lost else "unfinished"
    verdict = episode.verdict.arrived if episode.verdict else None
    if outcome == "unfinished":
        result = outcome
    elif outcome not in FINISHED or episode.taken_over or verdict is False:
        result = "failed"
    else:
        result = "arrived" if verdict else "unjudged"
    return {
        "run_id": episode.info.run_id,
        "robot": info.robot,
        "at": info.system_time or info.at,
        "instruction": info.instruction,
        "outcome": outcome,
        "reason": ended.message if ended else "the robot was restarted during the trip" if episode.lost else "",
        "steps": ended.steps if ended else len(episode.executed),
        "asks": sum(decided.ask for decided in episode.decided.values()),
        "seconds": round(ended.at - info.at, 1) if ended and ended.at >= info.at else None,
        "taken_over": episode.taken_over,
        "verdict": verdict,
        "arrived": {"arrived": True, "failed": False}.get(result),
        "result": result,
    }


def dated(trip: TripRow) -> TripRow:
    """Add `started`, in ISO 8601, and `day` to a row. They depend on the reader's time zone, so no index keeps them."""
    if "day" not in trip:
        started = datetime.fromtimestamp(min(max(trip["at"], 0.0), _LATEST)).astimezone()
        trip["started"] = started.isoformat(timespec="seconds")
        trip["day"] = trip["started"][:10]
    return trip


def list_trips(index: JournalIndex) -> list[TripRow]:
    """The row of every trip, oldest first."""
    return sorted(map(dated, index.digests(_DIGEST, summarise)), key=lambda trip: trip["at"])


def select(trips: list[TripRow], robot: str = "", outcome: str = "") -> list[TripRow]:
    """The trips of one `robot`, with one `outcome`. That may also be one of `RESULTS`."""
    if robot:
        trips = [trip for trip in trips if trip["robot"] == f"/{robot.strip('/')}"]
    if outcome:
        trips = [trip for trip in trips if outcome in (trip["outcome"], trip["result"])]
    return trips


def totals_by_day(trips: Iterable[TripRow]) -> list[dict[str, Any]]:
    """Each day's number of trips, their results and their asks."""
    days: dict[str, dict[str, Any]] = {}
    for trip in trips:
        if trip["day"] not in days:
            days[trip["day"]] = {"day": trip["day"], "trips": 0, **dict.fromkeys(RESULTS, 0), "asks": 0}
        totals = days[trip["day"]]
        totals["trips"] += 1
        totals[trip["result"]] += 1
        totals["asks"] += trip["asks"]
    return list(days.values())
