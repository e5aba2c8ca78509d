"""Memory on REVERIE and R2R: each building's orders in a seeded random order, and none twice."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from askwise import Steering
from askwise.io.report import BLUE, GREY
from askwise_policies import load_policy
from askwise_robot.memory.sentences import SentenceEncoder
from askwise_sim import Driving, Episode, Oracle, SceneMemories, World, run_steered, run_with_memory
from benchmarks.r2r.datasets import Dataset

MODEL = "Xenova/all-MiniLM-L6-v2"
_LATE = 200  # trips in a building
_SPANS = (0, 5, 10, 20, 35, 50, 75, 100, 150, 200, 300, 400)


class Setting(NamedTuple):
    target: float = 0.9
    verdict_share: float = 1.0
    operator_error: float = 0.0
    sentences: bool = True
    follower: bool = False
    memory: bool = True


REVERIE = {
    "reverie": Setting(),
    "quarter_verdicts": Setting(verdict_share=0.25),
    "words_alone": Setting(sentences=False),
    "without_memory": Setting(memory=False, follower=True),
    "with_follower": Setting(follower=True),
    "target_0.95": Setting(target=0.95),
    "target_0.98": Setting(target=0.98),
    "wrong_answers": Setting(operator_error=0.03, verdict_share=0.25),
}
R2R = {"r2r": Setting()}


def in_order(world: World, seed: int = 0) -> list[Episode]:
    """One building after another. An order whose words came before in its building is left out."""
    by_scene: dict[str, dict[str, Episode]] = defaultdict(dict)
    for episode in random.Random(seed).sample(list(world.episodes), len(world.episodes)):
        by_scene[episode.scene].setdefault(" ".join(episode.instruction.casefold().split()), episode)
    return [episode for scene in sorted(by_scene) for episode in by_scene[scene].values()]


def _measure(
    dataset: Dataset, world: World, episodes: Sequence[Episode], setting: Setting, encoder: SentenceEncoder
) -> dict[str, Any]:
    steering = Steering(setting.target, None, setting.verdict_share, seed=0)
    driving = Driving("assisted", steering.gate, Oracle(setting.operator_error, 0, "place"))
    policy = load_policy(dataset.bundle, "cpu") if setting.follower else None
    if policy:  # once for all, and not a warning for each order
        policy.check_instructions([episode.instruction for episode in episodes])
    if setting.memory:
        memories = SceneMemories(None, encoder if setting.sentences else None)
        runs = run_with_memory(world, policy, steering, memories, driving, episodes)
    else:
        assert policy
        runs = run_steered(world, policy, steering, driving, episodes)
    made, rows = Counter[str](), []
    for run in runs:
        made[run.episode.scene] += 1
        rows.append((made[run.episode.scene], run.metrics["arrived"], run.asks, run.verdicts))
    number, arrived, asks, verdicts = np.array(rows).T
    late, spans = number > _LATE, np.searchsorted(_SPANS, number)
    return {
        "policy": "follower" if policy else "none",
        "trips": len(rows),
        "success": arrived.mean(),
        "asks": asks.mean(),
        "verdicts": verdicts.mean(),
        "late_trips": int(late.sum()),
        "late_success": arrived[late].mean(),
        "late_asks": asks[late].mean(),
        "late_questions": (asks + verdicts)[late].mean(),
        "curve": [[number[spans == span].mean(), asks[spans == span].mean()] for span in np.unique(spans)],
    }


def remembering(reverie: Dataset, r2r: Dataset, only: Sequence[str] = ()) -> dict[str, Any]:
    """The figures on val-unseen, for the settings that are named or for all."""
    encoder, figures = SentenceEncoder(MODEL), {}
    encoder.encode = cache(encoder.encode)  # type: ignore[method-assign]
    for dataset, settings in ((reverie, REVERIE), (r2r, R2R)):
        if wanted := {name: setting for name, setting in settings.items() if name in only or not only}:
            world = dataset.world("val_unseen").open()
            for name, setting in wanted.items():
                figures[name] = _measure(dataset, world, in_order(world), setting, encoder)
                shown = (f"{key} {value:.3f}" for key, value in figures[name].items() if isinstance(value, float))
                print(f"{name}, {figures[name]['trips']} trips: {', '.join(shown)}", flush=True)
    return figures


def draw_asks(figures: dict[str, Any], path: Path) -> None:
    figure = Figure((7, 3), dpi=110, layout="constrained")
    axes = figure.add_subplot()
    for name, label, colour in (("without_memory", "Without memory", GREY), ("with_follower", "With memory", BLUE)):
        trips, asks = np.array(figures[name]["curve"]).T
        axes.plot(trips, asks, "o-", color=colour, markersize=4)
        words = f"{label}: {figures[name]['success']:.0%} arrive"
        axes.annotate(words, (trips[-1], asks[-3:].max()), (0, 9), textcoords="offset points", ha="right")
    axes.set(xlabel="Trips made in the building", ylabel="Asks a trip", xlim=(0, None), ylim=(0, 3.3))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
