"""The betting test (Waudby-Smith and Ramdas 2024) of "the failure rate is at least `allowed`".

Wealth starts at 1, and each route multiplies it by 1 + bet * (allowed - the share of its episodes that failed). If the
hypothesis is true and each bet is fixed before its route is seen, wealth ever reaches 1 / p with probability at most p
(Ville's inequality). So how the bets are sized decides only how often a good rule passes.
"""

import math

import numpy as np

_STAKES = np.geomspace(0.02, 0.98, 32)  # the share of its wealth that a bet loses on a route that wholly fails
_RICH = 1e12


def betting_p_value(failed: np.ndarray, allowed: float, level: float) -> float:
    """The test's p-value. The bets are sized to reach a wealth of 1 / `level`.

    `failed` is each route's share of failed episodes, in an order that does not depend on those shares.
    """
    boldest = 1 / (1 - allowed)
    bets = _STAKES * boldest
    # Before any route is seen, the bets imagine one that fails wholly with the allowed probability.
    imagined, chances = np.log1p(np.outer([allowed, allowed - 1], bets)), np.array([1 - allowed, allowed])
    sums, squares = chances @ imagined, chances @ imagined**2
    wealth, most, goal = 1.0, 1.0, 1 / level
    for seen, share in enumerate(failed.tolist()):
        left, missing = len(failed) - seen, math.log(goal / wealth)
        mean = sums / (seen + 1)
        # The bet with which the routes that are left most likely reach the goal, by the normal approximation.
        bet = bets[((left * mean - missing) / np.sqrt(squares / (seen + 1) - mean**2)).argmax()]
        least = 1.001 * math.expm1(missing / left) / allowed  # below this, even faultless routes would not do
        wealth *= 1 + min(max(bet, least), boldest) * (allowed - share)
        most = max(most, wealth)
        if not 1 / _RICH < wealth < _RICH:
            break
        if wealth >= goal:
            goal = 10 * wealth
        growth = np.log1p(bets * (allowed - share))
        sums, squares = sums + growth, squares + growth**2
    return 1 / most
