"""How often Elo intervals and cost intervals hold the truth."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from askwise.costs import Cases
from askwise.costs.figures import judge
from askwise.costs.model import Costs
from askwise.ranking import Battles, rank
from askwise.ranking.bradley_terry import ELO_MEAN, ELO_SCALE

_VOTED, _NEW, _BATTLES = 14, 8, 300


def elo_coverage(rng: np.random.Generator, arenas: int, shares: Sequence[float]) -> tuple[np.ndarray, float]:
    """The share of new models covered in each arena (rows) at each share of the usual battles, and the stated level.

    The judge has a lasting bias of about 35 Elo for each model.
    """
    covered = np.zeros((arenas, len(shares)))
    for arena in range(arenas):
        strength = rng.normal(0, 0.6, _VOTED + _NEW)
        seen = strength + rng.normal(0, 0.2, len(strength))
        a = rng.integers(_VOTED, size=_VOTED * _BATTLES // 2)
        b = (a + rng.integers(1, _VOTED, len(a))) % _VOTED
        votes = (rng.random(len(a)) < expit(strength[a] - strength[b])).astype(float)
        made = rank(_battles(rng, seen, a, b, votes), method="soft", resamples=50).calibration
        assert made
        truth = ELO_MEAN + ELO_SCALE * (strength - strength[:_VOTED].mean())
        for column, share in enumerate(shares):
            new = np.arange(_VOTED, _VOTED + _NEW).repeat(round(share * _BATTLES))
            ratings = made.rate(_battles(rng, seen, new, rng.integers(_VOTED, size=len(new)), None))
            covered[arena, column] = np.mean([one.low <= truth[int(one.model)] <= one.high for one in ratings])
    assert made
    return covered, made.level()


def _battles(
    rng: np.random.Generator, seen: np.ndarray, a: np.ndarray, b: np.ndarray, votes: np.ndarray | None
) -> Battles:
    gap = seen[a] - seen[b] + rng.logistic(size=len(a))
    return Battles.from_columns(a.astype(str).tolist(), b.astype(str).tolist(), gap=gap, human=votes)


def cost_coverage(rng: np.random.Generator, groups: int, draws: int) -> np.ndarray:
    """Whether each draw's interval holds the true cost. Most groups are easy, and a few hold most of the errors."""
    prevalence, easy, hard, costs = 0.3, 4.5, 0.5, Costs.of(1, 5)
    truth = hard / (hard + easy) * (1 - prevalence + 5 * prevalence)
    members = np.arange(groups).repeat(200)
    covered = np.zeros(draws, bool)
    for draw in range(draws):
        labels = rng.random(len(members)) < prevalence
        errs = rng.random(len(members)) < rng.beta(hard, easy, groups)[members]
        interval = judge(Cases.of(np.zeros(len(members)), labels, groups=members), labels ^ errs, costs).interval
        assert interval
        covered[draw] = interval[0] <= truth <= interval[1]
    return covered
