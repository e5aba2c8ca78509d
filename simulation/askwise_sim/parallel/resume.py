"""The finished episodes of a job, kept on disk in the order in which they came.

Each line is an episode of a rollouts file with one more key, `piece`, which says which job it belongs to, and where.
Shards hold such lines too, so resuming and merging are one mechanism.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from askwise.conditions import Conditions
from askwise.errors import InputError
from askwise.io.appended import TornLines
from askwise.io.files import PathLike, atomic_write, validate
from askwise.rollouts.records import from_records
from askwise_client.partial import as_line
from askwise_sim.metrics import mean_metrics
from askwise_sim.recording import episode_record, episode_scores, write_trajectories
from askwise_sim.rollout import Run

Identity = dict[str, str | int]  # everything that decides a job's episodes, by the name that a message gives it
_PIECE = b',"piece":'


class Entry(NamedTuple):
    """A finished episode: its position in the job, its line, and its metrics."""

    position: int
    line: bytes
    scores: dict[str, float]


class Piece(BaseModel):
    """Which job an episode belongs to, and where in it."""

    run: Identity
    position: NonNegativeInt
    episodes: PositiveInt  # in the whole job
    trajectory: list[Any]


class _Written(BaseModel):
    episode: str
    metrics: dict[str, float]
    asks: NonNegativeInt | None = None  # a line that lacks it has a step for each ask
    piece: Piece


def make_entry(run: Run, conditions: Conditions, identity: Identity, position: int, episodes: int) -> Entry:
    """Turn a finished episode into a line. It is at `position` among the job's number of `episodes`."""
    record = episode_record(run, conditions)
    record["piece"] = {"run": identity, "position": position, "episodes": episodes, "trajectory": run.trajectory}
    return Entry(position, as_line(record), episode_scores(run.metrics, run.asks, len(run.steps)))


def read_entry(record: Any, place: str, source: PathLike) -> tuple[Entry, Piece]:
    """Check a line of a shard or of an unfinished job, and return it with its `piece`."""
    if not isinstance(record, dict) or "piece" not in record:
        raise InputError(f"{source}, {place}: is not from a shard or an unfinished run of `askwise rollout`.")
    from_records([(place, record)], source)
    written, steps = validate(_Written, record, f"{source}, {place}"), record["steps"]
    if written.piece.position >= written.piece.episodes:
        raise InputError(f"{source}, {place}: its position is past the run's end. Run it again.")
    record["piece"] = record.pop("piece")  # last, should a tool have sorted the keys
    asks = sum(bool(step.get("asked")) for step in steps) if written.asks is None else written.asks
    scores = episode_scores(written.metrics, asks, len(steps))
    return Entry(written.piece.position, as_line(record), scores), written.piece


def differences(one: Identity, other: Identity) -> str:
    """The names of whatever differs between two jobs, for a message. It is empty if they are the same."""
    return ", ".join(key for key in one | other if one.get(key) != other.get(key))


class Finished:
    """The finished episodes in a `file` that is open for appending and reading. Each position is kept only once."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: dict[int, int] = {}
        self._scores: dict[int, dict[str, float]] = {}

    def __len__(self) -> int:
        return len(self._offsets)

    def __contains__(self, position: int) -> bool:
        return position in self._offsets

    def recover(self, source: PathLike, identity: Identity, positions: range) -> None:
        """Take up what an earlier attempt left. The episodes of torn lines are run again."""
        offset = self._file.seek(0)
        if self._file.read(1) not in (b"", b"{", b"\0"):
            raise InputError(f"{source}: is not from an unfinished run of `askwise rollout`.")
        self._file.seek(0)
        lines, salvaged = TornLines(source), []
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n"):
                break
            for record in lines.whole(line.decode(errors="replace"), number):
                entry, piece = read_entry(record, f"line {number}", source)
                if differing := differences(piece.run, identity) or ("" if entry.position in positions else "shard"):
                    raise InputError(f"{source}: is from an unfinished run that differs from this one in: {differing}.")
                if entry.line == line:
                    self._offsets[entry.position], self._scores[entry.position] = offset, entry.scores
                else:
                    salvaged.append(entry)
            offset += len(line)
        self._file.truncate(offset)
        self.add(salvaged)

    def add(self, entries: Iterable[Entry]) -> None:
        """Append the entries whose positions are new."""
        offset = self._file.seek(0, os.SEEK_END)
        fresh = [entry for entry in entries if entry.position not in self]
        self._file.write(b"".join(entry.line for entry in fresh))
        self._file.flush()
        for position, line, scores in fresh:
            self._offsets[position], self._scores[position] = offset, scores
            offset += len(line)

    def _lines(self, positions: range) -> Iterator[bytes]:
        for position in positions:
            self._file.seek(self._offsets[position])
            yield self._file.readline()

    def publish(
        self, positions: range, rollouts: PathLike | None, trajectories: PathLike | None, as_shard: bool = False
    ) -> dict[str, float]:
        """Write these episodes in order, and return the means of their metrics."""
        with ExitStack() as files:
            if trajectories:
                records = map(json.loads, self._lines(positions))
                paths = ((record["episode"], record["piece"]["trajectory"]) for record in records)
                write_trajectories(files.enter_context(atomic_write(trajectories)), paths)
            if rollouts:
                stream = files.enter_context(atomic_write(rollouts))
                for line in self._lines(positions):
                    stream.write(line if as_shard else line.rpartition(_PIECE)[0] + b"}\n")
        scores = [self._scores[position] for position in positions]
        return {"episodes": len(scores), **(mean_metrics(scores) if scores else {})}
