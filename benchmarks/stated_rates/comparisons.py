"""How often `compare` finds a difference between two policies, and `calibrate` where no candidate is right."""

import numpy as np
from scipy.special import softmax

from askwise import Rollouts, calibrate
from askwise.comparison.measuring import compare
from askwise.rollouts.records import from_records

_STEPS, _ACTIONS = 5, 5


def _like_policies(rng: np.random.Generator, routes: int, prefix: str, better: float) -> dict[str, Rollouts]:
    """Two draws of noise on one policy's logits. A route has two episodes, and is hard or easy for both policies."""
    logits = rng.normal(size=(routes, 2 * _STEPS, _ACTIONS))
    logits[:, :, 0] += rng.uniform(2, 6, (routes, 1))
    route = [f"{prefix}{number // 2}" for number in range(2 * routes)]
    made = {}
    for policy, gain in (("one", 0.0), ("other", better)):
        noisy = (logits + rng.normal(0, 0.5, logits.shape)).reshape(-1, _ACTIONS) + gain * np.eye(_ACTIONS)[0]
        made[policy] = Rollouts.from_arrays(noisy, np.zeros(len(noisy), int), [_STEPS] * len(route), route=route)
    return made


def found_differences(
    rng: np.random.Generator, routes: int, draws: int, other_files: bool, better: float = 0.0
) -> dict[str, np.ndarray]:
    """For each measure, whether each draw's interval excludes zero. The second policy is `better` by so much."""
    found: dict[str, list[bool]] = {}
    for draw in range(draws):
        calibrating = _like_policies(rng, routes, "seen", better) if other_files else None
        row = compare(_like_policies(rng, routes, "new", better), calibrating, ["thr"], [0.1], draw).rows[1]
        for measure, gap in row.differences.items():
            found.setdefault(measure, []).append(not gap.interval[0] <= 0 <= gap.interval[1])
    return {measure: np.array(values) for measure, values in found.items()}


def coverage_with_misses(rng: np.random.Generator, lacking: float, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Each draw's stated coverage (NaN for none) and its true one, where a share of the steps has no right candidate.

    The truth is worked out by hand, on the whole population that the draws are from.
    """
    logits = rng.normal(size=(4000, _STEPS, _ACTIONS)) + 3 * np.eye(_ACTIONS)[0]
    missing, chances = rng.random(logits.shape[:2]) < lacking, softmax(logits, axis=2)
    scores = np.where(missing, np.inf, (1 - chances[:, :, 0]) / (2 - chances.max(axis=2))).max(axis=1)
    lines = (
        {"steps": [{"logits": step, "teacher": [] if lacks else 0} for step, lacks in zip(steps, lack, strict=True)]}
        for steps, lack in zip(logits.tolist(), missing.tolist(), strict=True)
    )
    population = from_records(((f"line {number}", line) for number, line in enumerate(lines)), "population")
    stated, true = np.zeros((2, draws))
    for draw in range(draws):
        made = calibrate(population.take(rng.choice(len(population), 199, replace=False)))
        stated[draw] = made.guarantee.coverage or np.nan
        true[draw] = np.mean(np.isfinite(scores) & (scores <= made.threshold))
    return stated, true
