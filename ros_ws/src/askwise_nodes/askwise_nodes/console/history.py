"""The journal's past trips, as the page shows them."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise.journal.entries import Judged
from askwise.journal.episodes import FieldEpisode
from askwise.journal.erasing import Erasures
from askwise.journal.index import JournalIndex
from askwise.journal.pictures import ENDING, episode_folder
from askwise.journal.storage import JournalWriter
from askwise.journal.trips import dated, list_trips, select, summarise, totals_by_day
from askwise_nodes.console.commands import Judge

_LISTED = 2000  # trips of one day


class History:
    """Use it from one thread."""

    def __init__(self, journal: PathLike, complain: Callable[[str], object]) -> None:
        self._folder = Path(journal)
        self._index = JournalIndex(journal, complain, "history")
        self._erasures = Erasures(journal)
        self._writer: JournalWriter | None = None

    def refresh(self) -> set[str]:
        """Keeps the index up to date, so that the page opens quickly. Gives the runs that have been erased."""
        self._index.refresh()
        list_trips(self._index)
        return self.erased()

    def erased(self) -> set[str]:
        """The ids of the trips that have been erased."""
        return set(self._erasures.episodes())

    def day(self, day: str, robot: str, outcome: str) -> dict[str, Any]:
        """The trips of `day`, or else of the latest day that has any. Days and trips come newest first."""
        self._index.refresh()
        every = list_trips(self._index)
        of_robot = select(every, robot=robot)
        matching = select(of_robot, outcome=outcome)
        days = sorted({trip["day"] for trip in matching}, reverse=True)
        day = day if day in days else next(iter(days), "")
        return {
            "robots": sorted({trip["robot"] for trip in every} - {""}),
            "days": days,
            "day": day,
            "totals": next(iter(totals_by_day(trip for trip in of_robot if trip["day"] == day)), None),
            "trips": [trip for trip in reversed(matching) if trip["day"] == day][:_LISTED],
        }

    def trip(self, run_id: str) -> dict[str, Any] | None:
        self._index.refresh()
        episode = self._index.episode(run_id)
        if not episode.started:
            return None
        verdicts = sorted(episode.verdicts, key=lambda one: one.at)
        return dated(summarise(episode)) | {
            "story": _story(episode),
            "verdicts": [one.model_dump(include={"arrived", "responder"}) for one in verdicts],
            "scene": self._scene(episode),
        }

    def judge(self, verdict: Judge, now: float, heard: bool) -> bool:
        """Whether the journal has such a trip. `now` is the robot's time.

        The recorder writes a verdict that the robot has `heard`. It is written here if the robot no longer knows the
        trip, or if its clock has gone back, so that a correction would seem older than what it corrects.
        """
        self._index.refresh()
        episode = self._index.episode(verdict.run_id)
        if not episode.ended:
            return False
        earlier = episode.verdict
        if heard and (earlier is None or earlier.at < now or earlier.arrived == verdict.arrived):
            return True
        self._writer = self._writer or JournalWriter(self._folder, "verdicts")
        self._writer.append(
            Judged(
                run_id=verdict.run_id,
                at=max(now, earlier.at + 1e-3) if earlier else now,
                arrived=verdict.arrived,
                responder=verdict.operator,
                taken_over=episode.taken_over,
            )
        )
        if self._writer.fault:
            raise InputError(f"the verdict is not saved: {self._writer.fault}")
        return True

    def close(self) -> None:
        self._index.close()
        if self._writer:
            self._writer.close()

    def _scene(self, episode: FieldEpisode) -> dict[str, Any] | None:
        """Once the map and the view have expired, the way alone is left."""
        with suppress(OSError, ValueError):
            return dict(json.loads((episode_folder(self._folder, episode.info.run_id) / ENDING).read_bytes()))
        done = sorted(episode.executed.values(), key=lambda one: one.step)
        trail = [{"source": one.source or "policy", "path": one.path} for one in done if one.path]
        return {"pose": [*trail[-1]["path"][-1], 0.0], "trail": trail} if trail else None


def _story(episode: FieldEpisode) -> list[dict[str, Any]]:
    """The steps, the questions and what people did, in order."""
    lines: list[tuple[int, float, dict[str, Any]]] = []
    for key, decided in episode.decided.items():
        done = episode.executed.get(key)
        if done or decided.ask:
            line = {
                "what": "step",
                "action": done and decided.label(done.executed),
                "source": done and (done.source or ("operator" if done.helped else "policy")),
                "responder": done and done.responder,
                "asked": decided.reason or "it was unsure" if decided.ask else None,
            }
            lines.append((decided.step, decided.at, line))
    for one in episode.interventions:
        if one.what != "pointed":
            lines.append((one.step, one.at, one.model_dump(include={"what", "responder", "text"})))
    return [line for _, _, line in sorted(lines, key=lambda item: item[:2])]
