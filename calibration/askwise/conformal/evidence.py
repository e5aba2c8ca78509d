"""What a calibration's own episodes show about the assumptions of its guarantee."""

import math
from collections import Counter

import numpy as np
from pydantic import NonNegativeInt

from askwise.distribution import row_maxima
from askwise.io.files import Record
from askwise.rollouts.data import UNKNOWN, Rollouts
from askwise.rollouts.names import Names


class Evidence(Record):
    """How many episodes break each assumption. One that scores infinity is a miss already, and is not counted."""

    episodes: NonNegativeInt = 0
    unlabelled: NonNegativeInt = 0  # have a step with no teacher
    off_policy: NonNegativeInt = 0  # executed another action than the policy's best
    off_teacher: NonNegativeInt = 0  # executed another action than the most probable right one
    unknown_action: NonNegativeInt = 0  # do not say which of several right actions was executed
    failed: NonNegativeInt = 0  # did not arrive
    unknown_arrival: NonNegativeInt = 0
    slips: tuple[str, ...] = ()  # the codes of warnings about how the logits were logged


def count_evidence(rollouts: Rollouts, finite: np.ndarray) -> Counter[str]:
    """The counts for `Evidence`, over the episodes in the mask `finite`."""
    right, executed, arrived, starts = rollouts.right, rollouts.executed, rollouts.arrived, rollouts.starts
    steps = {"unlabelled": ~rollouts.labelled}
    if executed is None:
        executed = np.full(len(right), UNKNOWN)
    else:
        rows, known, probabilities = np.arange(len(right)), executed != UNKNOWN, rollouts.probabilities
        taken = probabilities[rows, executed]
        steps["off_policy"] = known & (taken < row_maxima(probabilities)[:, 0])
        best_right = right[rows, executed] & (taken >= row_maxima(probabilities * right)[:, 0])
        steps["off_teacher"] = known & ~steps["unlabelled"] & ~best_right
    if np.count_nonzero(right) > len(right) - np.count_nonzero(steps["unlabelled"]):
        steps["unknown_action"] = (executed == UNKNOWN) & (right.sum(axis=1) > 1)
    episodes = {name: np.logical_or.reduceat(flags, starts) for name, flags in steps.items() if flags.any()}
    arrived = np.full(len(rollouts), UNKNOWN) if arrived is None else arrived
    episodes |= {"episodes": finite, "failed": arrived == 0, "unknown_arrival": arrived == UNKNOWN}
    return Counter({name: int(np.count_nonzero(flags & finite)) for name, flags in episodes.items()})


def route_sizes(names: Names) -> Counter[str]:
    """The number of episodes on each route that has several. An episode with no route goes by its own name."""
    unnamed = names.routes.count(None)
    sizes = Counter(route for route in names.routes if route is not None) if unnamed < len(names) else Counter()
    if unnamed and len(set(names.episodes)) < len(names):
        copies = Counter(name[:2] for name in names if name.route is None)
        sizes.update({f"{episode} in {scene}" if scene else episode: n for (episode, scene), n in copies.items()})
    return Counter({route: size for route, size in sizes.items() if size > 1})


def proven_coverage(shared: Counter[str], episodes: int, rank: int) -> float:
    """The coverage that is proven on a new route, where the episodes behind the threshold share routes.

    With K routes that each weigh 1, the threshold holds at least K - L of the weight, where L is the most that the
    episodes above it can weigh: they are those of the smallest routes. That proves (K - L) / (K + 1) (Lee, Barber and
    Willett 2023), which is k / (n + m) for routes of m episodes. The result is rounded down.
    """
    routes = Counter(shared.values()) + Counter({1: episodes - sum(shared.values())})  # by size
    above, lost = episodes - rank, 0.0
    for size in sorted(routes):
        taken = min(above, size * routes[size])
        above, lost = above - taken, lost + taken / size
    count = sum(routes.values())
    return math.floor((count - lost) / (count + 1) * 1000 + 1e-9) / 1000
