"""Generated battles with simulated voters and judges of many kinds."""

from dataclasses import dataclass

import numpy as np

from askwise.ranking.battles import Battles, vote_by_sign


@dataclass(frozen=True)
class Arena:
    """An answer's merit is its model's strength plus luck. Voters and the judge each see it through noise."""

    models: int = 20
    battles_each: int = 300
    spread: float = 0.6  # of the strengths
    voter_noise: float = 1.0
    judge_noise: float = 1.0
    taste: float = 0.1  # the spread of the judge's lasting likes and dislikes of models
    exaggeration: float = 1.0  # how much more the judge makes of strength than voters do
    tie_band: float = 0.3
    score_step: float = 0.0  # scores are rounded to this

    @classmethod
    def random(cls, models: int, rng: np.random.Generator) -> "Arena":
        def between(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        spread = between(0.15, 1.0)
        return cls(
            models,
            round(between(80, 2000)),
            spread,
            between(0.4, 2),
            between(0.3, 3),
            spread * between(0.05, 0.7),
            between(0.7, 2.2),
            rng.uniform(0, 0.8),
            rng.choice([0, 0.5, 1.5]),
        )

    def draw(self, rng: np.random.Generator) -> Battles:
        count = self.models * self.battles_each // 2
        strength, liking = rng.normal(0, self.spread, self.models), rng.normal(0, self.taste, self.models)
        a = rng.integers(self.models, size=count)
        sides = np.array([a, (a + rng.integers(1, self.models, size=count)) % self.models])
        luck = rng.normal(size=sides.shape)
        seen = strength[sides] + luck + self.voter_noise * rng.normal(size=sides.shape)
        scores = (self.exaggeration * strength + liking)[sides] + luck + self.judge_noise * rng.normal(size=sides.shape)
        if self.score_step:
            scores = np.round(scores / self.score_step) * self.score_step
        lead = seen[0] - seen[1]
        names = np.array([f"model-{number:03}" for number in range(self.models)], dtype=object)
        return Battles.from_columns(
            names[sides[0]].tolist(),
            names[sides[1]].tolist(),
            gap=scores[0] - scores[1],
            human=vote_by_sign(lead * (np.abs(lead) > self.tie_band)),
            simulated_votes=True,
        )
