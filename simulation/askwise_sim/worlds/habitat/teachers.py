"""Which actions are right, judged by geodesic distance to the goal. Often several are."""

import numpy as np

_DETOUR = 0.5  # metres by which a waypoint's way may be longer than the best one's
_GAIN = 0.25  # metres nearer the goal that a waypoint must end
_AIMED = 0.95  # share of the best heading's gain that is good enough: about 18 degrees
_DIRECT = 0.9  # share of a chunk's length by which it must end nearer the goal
_PASSABLE = 0.5  # share of a perfect chunk's progress that will do where none is direct


def right_waypoints(here: float, lengths: np.ndarray, left: np.ndarray, radius: float) -> np.ndarray:
    """Which waypoints are right, for a robot that is `here` metres from the goal.

    Their moves have these `lengths`, and end `left` metres from the goal. Within `radius`, STOP is right as well.
    """
    gaining = left < here - _GAIN
    if here < radius:
        return gaining
    if not gaining.any():  # every way leads off: take the one that loses least
        return np.isfinite(left) & (left == left.min(initial=np.inf))
    whole = np.where(gaining, lengths + left, np.inf)
    return np.asarray(whole <= whole.min() + _DETOUR)


def right_steps(gains: np.ndarray) -> tuple[bool, bool, bool]:
    """Whether forward, left and right are each right. `gains[i]` is the progress of a step after i left turns."""
    if not gains.max() > 0:
        return False, False, False
    good = gains >= _AIMED * gains.max()
    if good[0]:  # a turn that aims better still is no mistake
        return True, bool(gains[1] > gains[0] + 1e-4), bool(gains[-1] > gains[0] + 1e-4)
    left, right = int(good.argmax()), int(good[::-1].argmax()) + 1
    return False, left <= right, right <= left


def right_chunks(gains: np.ndarray, turns: np.ndarray, lengths: np.ndarray, gained: np.ndarray) -> np.ndarray:
    """Which chunks are right. They go `lengths` metres and end `gained` nearer, or else turn left by `turns` radians.

    `gains` is as for `right_steps`. A chunk that goes somewhere must keep close to the shortest way. A turn must bring
    the robot nearer to a good heading, without passing it. If no chunk does either, the best one is right provided that
    it does half as well as a perfect one.
    """
    moving = lengths > 0
    right = moving & (gained >= _DIRECT * lengths)
    if not gains.max() > 0:
        return right
    good = np.flatnonzero(gains >= _AIMED * gains.max()) * 2 * np.pi / len(gains)
    off = np.abs(np.angle(np.exp(1j * (good - np.append(turns, 0.0)[:, None])))).min(axis=1)  # the last is no turn
    turned = np.where(moving, -np.inf, off[-1] - off[:-1])
    right |= (turned > 1e-6) & ((turned > np.abs(turns) - 1e-6) | (off[:-1] < 1e-6))
    passable_turns = np.where(turned >= _PASSABLE * off[-1], turned, -np.inf)
    passable_moves = np.where(moving & (gained >= _PASSABLE * lengths), gained, -np.inf)
    for merit in (passable_turns, passable_moves):
        if not right.any() and merit.max(initial=0.0) > 1e-6:
            right = merit > merit.max() - 1e-6
    return np.asarray(right)
