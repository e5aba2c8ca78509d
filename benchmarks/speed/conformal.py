"""One decision, and a calibration in memory, against TorchCP and MAPIE."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from askwise import Calibration, Gate, Rollouts, calibrate
from askwise.conformal.scores import Score
from benchmarks.speed.peers import mapie_calibrated, torchcp_step
from benchmarks.speed.steps import EPISODE_STEPS, Steps, draw_steps
from benchmarks.speed.timing import Row, at_most, faster, in_turns

_SCORES: tuple[Score, ...] = ("thr", "aps")


def from_logits(steps: Steps, score: Score = "thr") -> Calibration:
    return calibrate(Rollouts.from_arrays(*steps), score=score)


def _each(step: Callable[[Any], object], rows: list[Any]) -> None:
    for row in rows:
        step(row)


def decide() -> Iterator[Row]:
    steps = draw_steps(2000)
    episodes = steps.logits.reshape(-1, EPISODE_STEPS, steps.logits.shape[1])
    tensors, arrays = list(torch.from_numpy(steps.logits)[:, None]), list(steps.logits[:50, None])
    their_thr, theirs = (torchcp_step(steps.logits, steps.teacher, score) for score in _SCORES)

    def ours(gate: Gate) -> None:
        for rows in episodes:
            episode = gate.episode()
            for row in rows:
                episode.decide(row)

    for score in _SCORES:
        mapie = mapie_calibrated(steps.logits, steps.teacher, score).predict_set
        works = [
            partial(ours, Gate(from_logits(steps, score))),
            partial(_each, theirs, tensors),
            partial(_each, mapie, arrays),
            partial(_each, their_thr, tensors),
        ]
        mine, torchcp, slow, thr = in_turns(works, 9)
        what = f"One `decide`, {score.upper()}"
        yield at_most(what, mine / len(tensors), "TorchCP's APS", torchcp / len(tensors), 0.4)
        if score == "thr":
            yield at_most(what, mine / len(tensors), "TorchCP's THR", thr / len(tensors), math.inf)._replace(
                target="Shown only"
            )
        yield faster(what, mine / len(tensors), "MAPIE", slow / len(arrays), 10)


def calibration() -> Iterator[Row]:
    steps = draw_steps(1_000_000)
    for score, least in zip(_SCORES, (0.8, 2.6), strict=True):
        works = [partial(from_logits, steps, score), partial(mapie_calibrated, steps.logits, steps.teacher, score)]
        mine, theirs = in_turns(works, 9)
        yield faster(f"Calibrating 1M steps, {score.upper()}", mine, "MAPIE", theirs, least)
