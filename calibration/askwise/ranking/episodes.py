"""Battles between navigation policies, from their rollouts on the same episodes."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from askwise.conditions import ABSENT_MEANS
from askwise.errors import InputError, warn
from askwise.io.files import PathLike, check_format, is_json, read_json_records
from askwise.io.tables import read_table
from askwise.io.text import as_name
from askwise.ranking.battles import Battles, vote_by_sign
from askwise.ranking.items import pairs_within
from askwise.ranking.reading import SIDES, human_votes
from askwise.rollouts.records import FORMAT, VERSION

_LOWER_IS_BETTER = ("nav_error", "length", "asks")
_HIGHER_IS_BETTER = ("success", "arrived", "oracle_success", "spl", "ndtw")
_PRICED = re.compile(r"(\w+) *([-+]) *(\d*\.?\d+) *\*? *asks")
_FAIR_CONDITIONS = ("driver", "max_steps", "motion", "answers")


@dataclass(frozen=True)
class _Result:
    policy: str
    episode: str
    route: str
    instruction: str | None
    conditions: str
    metrics: tuple[float, ...]


def is_rollouts(path: PathLike) -> bool:
    """Whether a file holds rollouts, and not battles."""
    first = next(read_json_records(path), (None, None))[1] if is_json(path) else None
    return isinstance(first, dict) and "model_a" not in first and ("metrics" in first or "steps" in first)


def battles_from_rollouts(
    paths: Sequence[PathLike],
    metric: str = "ndtw",
    *,
    lower_is_better: bool = False,
    votes: PathLike | None = None,
    a_wins: int = 1,
    simulate_votes: str | None = None,
) -> Battles:
    """Make battles from the rollouts of several policies. Any two of them meet on each episode that both ran.

    Args:
        paths: One file of rollouts for each policy, which is named after its file.
        metric: The metric that judges. It may be `asks`, or count them at a price, as in `success - 0.1 * asks`.
        lower_is_better: Whether a lower value of that metric wins.
        votes: A table of people's votes on the same battles.
        a_wins: The numeric vote, 1 or 0, that means A wins.
        simulate_votes: A second metric that stands in for people's votes.
    """
    if len(paths) < 2:
        raise InputError("ranking needs the rollouts of at least two policies, one file each.")
    if votes and simulate_votes:
        raise InputError("give either --votes or --simulate-votes, not both.")
    if simulate_votes == metric:
        raise InputError(f"{metric} cannot be both the judge and the reference. Simulate the votes by another metric.")
    metrics = [metric, *([simulate_votes] if simulate_votes else [])]
    names = policy_names(paths)
    results = [one for path, name in zip(paths, names, strict=True) for one in _read(path, name, metrics)]
    _check_same_episodes(results, len(paths))
    first, second = pairs_within([result.episode for result in results], "the rollouts")
    values = np.array([result.metrics for result in results])
    gaps = values[first] - values[second]
    gaps[np.abs(gaps) < 1e-9] = 0  # the same path, summed in another order
    human = None
    if simulate_votes:
        human = vote_by_sign(gaps[:, 1] * (-1 if _lower_wins(simulate_votes) else 1))
    elif votes:
        keys = [(results[i].policy, results[j].policy, results[i].episode) for i, j in zip(first, second, strict=True)]
        human = _match_votes(votes, keys, a_wins)
    return Battles.from_columns(
        [results[row].policy for row in first],
        [results[row].policy for row in second],
        gap=gaps[:, 0],
        human=human,
        item=[results[row].route for row in first],
        positional=False,
        judge=metric,
        lower_is_better=lower_is_better or _lower_wins(metric),
        simulated_votes=bool(simulate_votes),
        source=str(votes or "the rollouts"),
    )


def policy_names(paths: Sequence[PathLike]) -> list[str]:
    """The files' names, or their folders' where the files are all named alike."""
    stems = [re.sub(r"(\.(jsonl?|ndjson))?(\.gz)?$", "", Path(path).name, count=1) for path in paths]
    alike = len(stems) > 1 and len({*stems}) == 1
    names = [Path(path).resolve().parent.name for path in paths] if alike else stems
    if len({*names}) < len(names):
        twice = Counter(stems).most_common(1)[0][0]
        raise InputError(
            f"two rollout files are named {twice}. Give each policy's file its own name, and list it once."
        )
    return names


def _read(path: PathLike, policy: str, metrics: Sequence[str]) -> list[_Result]:
    if not is_rollouts(path):
        raise InputError(f"{path}: is not rollouts in JSON Lines. Give one table of battles, or several rollout files.")
    results: dict[str, _Result] = {}
    for place, record in read_json_records(path):
        where = f"{path}, {place}"
        if not isinstance(record, dict) or record.get("episode") is None or not isinstance(record.get("metrics"), dict):
            raise InputError(f"{where}: needs 'episode' and 'metrics', as `askwise rollout` writes them.")
        if record.get("format") == FORMAT:
            check_format(record, FORMAT, VERSION, where)
        episode = as_name(record["episode"])
        if episode in results:
            raise InputError(f"{where}: episode {episode} appears twice. Keep one of them.")
        conditions = record["conditions"] if isinstance(record.get("conditions"), dict) else {}
        results[episode] = _Result(
            policy,
            episode,
            episode if record.get("route") is None else as_name(record["route"]),
            as_name(record["instruction"]) if record.get("instruction") else None,
            json.dumps([conditions.get(name, ABSENT_MEANS.get(name)) for name in _FAIR_CONDITIONS]),
            tuple(_judged(record, name, where) for name in metrics),
        )
    return list(results.values())


def _lower_wins(metric: str) -> bool:
    if not (priced := _PRICED.fullmatch(metric)):
        return metric in _LOWER_IS_BETTER
    if priced[1] in (_LOWER_IS_BETTER if priced[2] == "-" else _HIGHER_IS_BETTER):
        raise InputError(f"the metric {metric!r} would reward asking. Change its sign.")
    return priced[2] == "+"


def _judged(record: dict[str, Any], name: str, where: str) -> float:
    if name in record["metrics"]:
        return _metric(record["metrics"], name, where)
    if priced := _PRICED.fullmatch(name):
        price = float(priced[2] + priced[3])
        return _judged(record, priced[1], where) + price * _judged(record, "asks", where)
    if name != "asks":
        return _metric(record["metrics"], name, where)
    steps = record.get("steps")
    if not isinstance(steps, list) or not all(isinstance(step, dict) and "asked" in step for step in steps):
        raise InputError(f"{where}: its steps do not say whether they 'asked', so asks cannot be counted.")
    return float(sum(bool(step["asked"]) for step in steps))


def _metric(metrics: dict[str, Any], name: str, where: str) -> float:
    if name not in metrics:
        raise InputError(f"{where}: has no metric {name!r}. It has {', '.join(metrics)}.")
    if not isinstance(value := metrics[name], int | float) or not abs(value) < 1e100:
        raise InputError(f"{where}: the metric {name} is {value!r}, not a finite number.")
    return float(value)


def _check_same_episodes(results: Sequence[_Result], policies: int) -> None:
    told: dict[str, _Result] = {}
    for result in results:
        if result.instruction and (other := told.setdefault(result.episode, result)).instruction != result.instruction:
            raise InputError(
                f"episode {result.episode} has one instruction for {other.policy} and another for {result.policy}. "
                "Run every policy on the same episodes."
            )
    runs = Counter(result.episode for result in results)
    if partial := sum(count < policies for count in runs.values()):
        warn(
            f"{partial} of {len(runs)} episodes were not run by every policy. Two policies meet only on those of both.",
            "unshared_episodes",
        )
    if len({result.conditions for result in results}) > 1:
        warn(
            "the rollouts differ in their driver, step limit, motion or answers, so more than the policies is ranked.",
            "mixed_conditions",
        )


def _match_votes(path: PathLike, battles: Sequence[tuple[str, str, str]], a_wins: int) -> np.ndarray:
    """The mean vote on each battle, whichever policy the voter saw first."""
    table = read_table(path, [*SIDES, "episode"])
    sides = table.texts("model_a"), table.texts("model_b")
    if (votes := human_votes(table, sides, a_wins)) is None:
        raise InputError(f"{path}: has no column 'winner' or 'human'. Its columns are {', '.join(table.columns)}.")
    index = {key: number for number, key in enumerate(battles)}
    totals, counts = np.zeros(len(battles)), np.zeros(len(battles))
    for row, (a, b, episode, vote) in enumerate(zip(*sides, table.texts("episode"), votes, strict=True)):
        straight = (a, b, episode) in index
        if (number := index.get((a, b, episode) if straight else (b, a, episode))) is None:
            raise table.fault(row, "episode", f"the rollouts have no battle of {a} and {b} on episode {episode}.")
        if not math.isnan(vote):
            totals[number] += vote if straight else 1 - vote
            counts[number] += 1
    return np.where(counts, totals / np.maximum(counts, 1), np.nan)
