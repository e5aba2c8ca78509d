"""A conformal test martingale (Vovk, Nouretdinov and Gammerman 2003)."""

import math
from collections.abc import Iterable

import numpy as np
from sortedcontainers import SortedList

# Each bet is the density rate * exp(-rate * p) / (1 - exp(-rate)) on [0, 1]. A positive rate gains on large values.
RISING = (0.5, 1.0, 2.0, 4.0, 8.0)
EITHER_WAY = (*RISING, -1.0, -3.0)
_PATIENCE = 200  # half of the capital is put to work in this many episodes


class Martingale:
    """Starts at 1. While the values are exchangeable with the reference, P(it ever reaches c) <= 1 / c (Ville).

    A plain product of bets dwindles through a long quiet spell, and would then be slow to rise. So the capital is
    mixed over the episode at which the change comes, and what is not yet staked keeps its value.
    """

    def __init__(self, reference: Iterable[float], rates: tuple[float, ...], rng: np.random.Generator) -> None:
        self._sorted, self._rng = SortedList(reference), rng
        self._rates = np.array(rates)
        self._log_scales = np.log(self._rates / -np.expm1(-self._rates))
        self._log_capital = np.full(len(rates), -np.inf)
        self.count = 0
        self.log10 = 0.0

    def add(self, value: float) -> float:
        """Bet on the next value, and return its conformal p-value."""
        # Ranked among the earlier live values too, with ties broken at random: only then are the p-values independent.
        self._sorted.add(value)
        low, high = self._sorted.bisect_left(value), self._sorted.bisect_right(value)
        p = (len(self._sorted) - high + self._rng.random() * (high - low)) / len(self._sorted)
        before, after = (_PATIENCE / (_PATIENCE + count) for count in (self.count, self.count + 1))
        staked = np.logaddexp(self._log_capital, math.log((before - after) / len(self._rates)))
        self._log_capital = staked + self._log_scales - self._rates * p
        self.count += 1
        self.log10 = float(np.logaddexp.reduce(self._log_capital, initial=math.log(after))) / math.log(10)
        return p
