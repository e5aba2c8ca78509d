"""Whether each alarm is raised, for many draws of honest data at the very edge of what is promised."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from askwise import Conditions, Gate, InputError, Rollouts, calibrate, evaluate
from askwise.conformal.refutation import after_trips
from askwise.costs import Cases
from askwise.costs.reliability import reliability
from askwise.monitoring.drift import monitor
from askwise.monitoring.steering.beyond_help import FALSE_ALARM, log_evidence
from askwise.ranking import Battles


def _scoring(scores: np.ndarray, prefix: str, each: int = 1, grouped_as: str = "route") -> Rollouts:
    """One-step episodes with these unweighted scores, in groups of `each`."""
    logits, count = np.log(np.column_stack([1 - scores, scores])), len(scores)
    names: dict[str, Any] = {grouped_as: [f"{prefix}{number // each}" for number in range(count)]}
    return Rollouts.from_arrays(logits, np.zeros(count, int), np.ones(count, int), **names)


def _uniform(rng: np.random.Generator, groups: int, each: int) -> np.ndarray:
    """Uniform scores, of which most in a group are the same."""
    count = groups * each
    return np.where(rng.random(count) < 0.8, rng.random(groups).repeat(each), rng.random(count))


def coverage_refuted(
    rng: np.random.Generator, draws: int, made_on: int, tested_on: int, each: int = 1, true: float = 0.9, **options: Any
) -> np.ndarray:
    """On so many routes, or with unit scene buildings, of `each` episodes. The test's mean coverage is `true`."""
    grouped_as, raised = "scene" if options.get("unit") == "scene" else "route", np.zeros(draws, bool)
    for draw in range(draws):
        made = calibrate(_scoring(_uniform(rng, made_on, each), "seen", each, grouped_as), weight="none", **options)
        harder = _uniform(rng, tested_on, each) ** (math.log(0.9) / math.log(true))
        raised[draw] = evaluate(made, _scoring(harder, "new", each, grouped_as)).guarantee.coverage is None
    return raised


def arrival_refuted(rng: np.random.Generator, draws: int, made_on: int, trips: int) -> np.ndarray:
    """With the promise from a teacher's episodes, where every episode that is not covered fails."""
    raised, routes = np.zeros(draws, bool), [*map(str, range(trips))]
    for draw in range(draws):
        taught = replace(_scoring(rng.random(made_on), "seen"), conditions=Conditions(driver="teacher"))
        gate = Gate(calibrate(taught, weight="none"))
        promised = gate.guarantee(gate.conditions())
        assert promised.success
        arrived = rng.binomial(trips, gate.calibration.threshold) / trips
        raised[draw] = after_trips(gate.calibration, promised, arrived, routes, routes).success is None
    return raised


def help_called_too_weak(rng: np.random.Generator, draws: int, trips: int, success: float) -> np.ndarray:
    """For a target of 0.9, looked at after every trip, all of which ask at every step."""
    runs = (log_evidence(rng.random(trips) > success, 0.1).max() for _ in range(draws))
    return np.fromiter(runs, float) >= -math.log(FALSE_ALARM)


def drift_found(rng: np.random.Generator, draws: int, episodes: int) -> np.ndarray:
    """Looked at after every episode, with a new calibration on 100 episodes for each draw."""
    raised = np.zeros(draws, bool)
    for draw in range(draws):
        made = calibrate(_scoring(rng.random(100), "seen"))
        raised[draw] = monitor(made, _scoring(rng.random(episodes), "new"), seed=draw).alarm_at is not None
    return raised


def slips_found(rng: np.random.Generator, draws: int) -> np.ndarray:
    """In rightly logged files of any size, with masks, in half of which STOP's logit depends only on the step."""
    raised = np.zeros(draws, bool)
    for draw in range(draws):
        episodes, steps, actions = rng.integers(2, 60), rng.integers(2, 8), rng.integers(3, 9)
        logits = rng.normal(size=(episodes * steps, actions))
        logits[:, 1] = np.where(rng.random(len(logits)) < rng.choice([0, 0.5]), -np.inf, logits[:, 1])
        if draw % 2:
            logits[:, -1] = np.tile(np.linspace(-4, 1, steps), episodes)
        teacher = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        raised[draw] = bool(Rollouts.from_arrays(logits, teacher, [steps] * episodes).slips.cautions())
    return raised


def called_miscalibrated(rng: np.random.Generator, draws: int) -> np.ndarray:
    """Of 500 scores that are true probabilities."""
    scores = rng.random((draws, 500))
    tables = (reliability(Cases.of(row, rng.random(len(row)) < row)) for row in scores)
    return np.array([any(one.miscalibrated for one in bins) for bins in tables])


def called_flipped(rng: np.random.Generator, draws: int) -> np.ndarray:
    """Of 200 votes that are not flipped, beside a judge who knows nothing."""
    raised = np.zeros(draws, bool)
    for draw in range(draws):
        try:
            Battles.from_columns(["a"] * 200, ["b"] * 200, gap=rng.normal(size=200), human=rng.integers(2, size=200))
        except InputError:
            raised[draw] = True
    return raised
