"""Running a plan, or one shard of it, from where an earlier attempt stopped, and merging shards."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from askwise.errors import InputError, warn
from askwise.io.files import cannot_write, prepare_target, read_json_records
from askwise.rollouts.joining import episode_records, join_rollouts
from askwise_client.partial import PARTIAL, check_rollouts_name, open_partial, release_partial
from askwise_sim.parallel.executors import Executor
from askwise_sim.parallel.job import Plan
from askwise_sim.parallel.resume import Finished, Piece, differences, read_entry

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


class Shard(NamedTuple):
    """One of several parts of a job, numbered from 0."""

    number: int
    of: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Read a shard that is written as i/n."""
        parts = text.split("/")
        if len(parts) != 2 or not all(p.isdecimal() and len(p) < 10 for p in parts) or int(parts[0]) >= int(parts[1]):
            raise InputError(f"--shard takes i/n with i from 0 to n - 1, such as 0/4 to 3/4, not {text!r}.")
        return cls(*map(int, parts))

    def share(self, batches: list[range]) -> list[range]:
        """This shard's batches. They are neighbours, since neighbouring batches share their scenes."""
        return batches[self.number * len(batches) // self.of : (self.number + 1) * len(batches) // self.of]


def run_plan(
    executor: Executor,
    plan: Plan,
    shard: Shard | None,
    rollouts: Path | None,
    trajectories: Path | None,
    progress: Progress,
) -> dict[str, float]:
    """Run the batches that are not finished yet, write the files, and return the means of the metrics."""
    batches = shard.share(plan.batches) if shard else plan.batches
    positions = range(batches[0].start, batches[-1].stop) if batches else range(0)
    if not batches:
        warn(
            f"this shard is empty, since the run has only {len(plan.batches)} batches. Lower --batch-size.",
            "empty_shard",
        )
    if rollouts:
        check_rollouts_name(rollouts)
    for path in filter(None, (rollouts, trajectories)):
        with cannot_write(path):
            prepare_target(path)
    partial = Path(f"{named}{PARTIAL}") if (named := rollouts or trajectories) else None
    with _finished(partial, plan, positions) as finished:
        resumed = len(finished)
        left = [batch for batch in batches if not all(map(finished.__contains__, batch))]

        def episodes() -> Iterator[object]:
            for entries in executor.run(plan.identity, left):
                with cannot_write(partial or tempfile.gettempdir()):
                    finished.add(entries)
                yield from entries

        for _ in progress(episodes(), sum(map(len, left)), "episodes"):
            pass
        result = finished.publish(positions, rollouts, trajectories, as_shard=shard is not None)
    return result | ({"resumed": resumed} if resumed else {})


@contextmanager
def _finished(partial: Path | None, plan: Plan, positions: range) -> Iterator[Finished]:
    """Keep the finished episodes in a partial file, which is removed if the block ends without an error."""
    if partial is None:
        with tempfile.TemporaryFile() as scratch:
            yield Finished(scratch)
        return
    file = open_partial(partial)
    try:
        finished = Finished(file)
        try:
            finished.recover(partial, plan.identity, positions)
        except InputError as error:
            raise InputError(f"{error} Repeat that run's command to resume it, or remove the file.") from None
        try:
            yield finished
        except BaseException:
            if len(finished):
                warn(
                    f"the run did not finish. Its {len(finished)} ended episodes are kept in {partial}: run it again.",
                    "unfinished_run",
                )
            else:
                release_partial(file, partial)
            raise
        release_partial(file, partial)
    finally:
        with suppress(OSError):  # a write that failed has been reported
            file.close()


def _is_shard_of_a_command(path: Path) -> bool:
    """Whether `askwise rollout --shard` wrote this file, and not a user's own loop."""
    return any(isinstance(record, dict) and "piece" in record for _, record in islice(episode_records(path), 1))


def merge_shards(shards: Sequence[Path], rollouts: Path, trajectories: Path | None) -> dict[str, float]:
    """Join shards into the files that the whole job would have written. Rollouts from a user's loop are just joined."""
    check_rollouts_name(rollouts)
    if not any(map(_is_shard_of_a_command, shards)):
        if trajectories:
            raise InputError(f"{shards[0]}: is not from a shard of `askwise rollout`, so it holds no trajectories.")
        return {"episodes": join_rollouts(shards, rollouts)}
    first: tuple[Path, Piece, set[str]] | None = None
    with cannot_write(tempfile.gettempdir()), tempfile.TemporaryFile() as scratch:
        finished = Finished(scratch)
        for path in shards:
            for place, record in read_json_records(path):
                entry, piece = read_entry(record, place, path)
                first = first or (path, piece, set(entry.scores))
                same_shape = (piece.episodes, set(entry.scores)) == (first[1].episodes, first[2])
                if differing := differences(first[1].run, piece.run) or ("" if same_shape else "episodes or metrics"):
                    raise InputError(
                        f"{path}, {place}: is from another run than {first[0]}. They differ in: {differing}."
                    )
                if entry.position in finished:
                    raise InputError(f"{path}, {place}: episode {record['episode']} comes twice. Name each shard once.")
                finished.add([entry])
        if first is None:
            raise InputError("the shards hold no episodes.")
        positions = range(first[1].episodes)
        if len(finished) < first[1].episodes:
            gap = next(position for position in positions if position not in finished)
            raise InputError(
                f"the shards hold {len(finished)} of the run's {first[1].episodes} episodes, and the first that is "
                f"missing is number {gap + 1}. Name every shard, from 0/n on."
            )
        return finished.publish(positions, rollouts, trajectories)
