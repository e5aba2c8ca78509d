"""The alarm that asking at every step fails too often, which may be looked at after every trip."""

import math

import numpy as np
from scipy.special import logsumexp

FALSE_ALARM = 0.01
_ODDS = np.array([1.5, 2.5, 5.0, 12.0, 50.0])  # by which the bets take the odds of failure to exceed the allowed ones
_PATIENCE = 20  # half of the capital is staked in so many trips
_LATELY = 50


def log_evidence(failed: np.ndarray, allowed: float) -> np.ndarray:
    """The logarithm of a test martingale against "at most `allowed` fail", after each trip along the last axis.

    A bet multiplies its capital by odds^failed / (1 + allowed (odds - 1)), whose mean is at most 1 while a trip's
    chance of failure is at most `allowed`. The capital is spread over the odds and over the trip at which the betting
    starts. By Ville's inequality the sum ever reaches 1 / FALSE_ALARM with probability at most FALSE_ALARM. It only
    falls if a failure is given as an arrival, so a verdict that has not come can be given as one.
    """
    odds = _ODDS.reshape(-1, *[1] * failed.ndim)
    gains = failed * np.log(odds) - np.log1p(allowed * (odds - 1))
    totals = gains.cumsum(axis=-1)
    unstaked = _PATIENCE / (_PATIENCE + np.arange(failed.shape[-1] + 1))
    stakes = np.log(-np.diff(unstaked) / len(_ODDS))
    capital = totals + np.logaddexp.accumulate(stakes - (totals - gains), axis=-1)
    return np.asarray(np.logaddexp(logsumexp(capital, axis=0), np.log(unstaked[1:])))


def failing_stretch(failed: np.ndarray, allowed: float) -> int:
    """How many of the latest trips show that more than the `allowed` share fails. It is 0 if there is no alarm."""
    if not failed.any() or failed[-_LATELY:].mean() < allowed / 2:  # the cause may have been mended
        return 0
    if log_evidence(failed, allowed)[-1] < -math.log(FALSE_ALARM):
        return 0
    return int(np.cumsum(failed[::-1] - allowed).argmax()) + 1
