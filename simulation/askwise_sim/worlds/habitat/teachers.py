"""Which actions are right, judged by geodesic distance to the goal. Often several are."""

import numpy as np

_DETOUR = 0.5  # metres by which a waypoint's way may be longer than the best one's
_GAIN = 0.25  # metres nearer the goal that a waypoint must end
_AIMED = 0.95  # share of the best heading's gain that is good enough: about 18 degrees


def right_waypoints(here: float, lengths: np.ndarray, left: np.ndarray, radius: float) -> np.ndarray:
    """For moves of these `lengths` that end `left` from the goal. Within `radius`, STOP is right as well."""
    gaining = left < here - _GAIN
    if here < radius:
        return gaining
    if not gaining.any():  # every way leads off: take the one that loses least
        return np.isfinite(left) & (left == left.min(initial=np.inf))
    whole = np.where(gaining, lengths + left, np.inf)
    return np.asarray(whole <= whole.min() + _DETOUR)


def right_steps(gains: np.ndarray) -> tuple[bool, bool, bool]:
    """Forward, left and right. `gains[i]` is how much nearer a step forward would bring it after i left turns."""
    if not gains.max() > 0:
        return False, False, False
    good = gains >= _AIMED * gains.max()
    if good[0]:  # a turn that aims better still is no mistake
        return True, bool(gains[1] > gains[0] + 1e-4), bool(gains[-1] > gains[0] + 1e-4)
    left, right = int(good.argmax()), int(good[::-1].argmax()) + 1
    return False, left <= right, right <= left
