"""Several files of rollouts as one, such as those that the ranks of a distributed evaluation wrote."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from askwise.errors import InputError, warn
from askwise.io.files import PathLike, atomic_write, is_json, read_json_records
from askwise.io.text import as_name
from askwise.rollouts.records import from_records
from askwise.rollouts.unfinished import read_partial
from askwise_client.partial import PARTIAL, as_line


def episode_records(path: PathLike) -> Iterator[tuple[str, Any]]:
    """Yield each episode of a JSON Lines file or an unfinished one, with its place."""
    if Path(path).suffix == PARTIAL:
        return read_partial(path)
    if not is_json(path):
        raise InputError(f"{path}: is not JSON Lines, and only those are merged. `askwise calibrate` takes any form.")
    return read_json_records(path)


def join_rollouts(paths: Sequence[PathLike], output: PathLike) -> int:
    """Write the episodes of files that have the same conditions, each once. Returns how many there are."""
    first: tuple[PathLike, dict[str, Any]] | None = None
    seen: dict[tuple[str, str], bytes] = {}  # a digest of the steps of each named episode
    written = repeats = 0
    with atomic_write(output) as stream:
        for path in paths:
            for place, record in episode_records(path):
                conditions = from_records([(place, record)], path).conditions.known()
                first = first or (path, conditions)
                if differing := [key for key in first[1] | conditions if first[1].get(key) != conditions.get(key)]:
                    raise InputError(
                        f"{path}, {place}: its conditions differ from those of {first[0]} in: {', '.join(differing)}. "
                        "Keep episodes of different policies, drivers or limits apart."
                    )
                if record.get("episode") not in (None, ""):
                    name = as_name(record["episode"]), as_name(record.get("scene") or "")
                    digest = hashlib.sha256(as_line({"steps": record["steps"]})).digest()
                    if seen.get(name, digest) != digest:
                        raise InputError(
                            f"{path}, {place}: episode {name[0]} comes twice, with other steps. Give every episode "
                            "its own name, or remove one of the two."
                        )
                    if name in seen:
                        repeats += 1
                        continue
                    seen[name] = digest
                stream.write(as_line(record | {"conditions": conditions}))
                written += 1
        if not written:
            raise InputError("the shards hold no episodes.")
    if repeats:
        warn(f"{repeats} episodes come twice with the same steps. Each is kept once.", "repeated_episode")
    return written
