"""Certification's tests, repeated on outcomes that were each computed once."""

from collections.abc import Mapping, Sequence

import numpy as np

from askwise.certification.selection import Family, Outcomes, Point, Trial, learn_then_test
from askwise.certification.units import Test, Units

Table = Mapping[tuple[Family, str], np.ndarray]  # by family and label: success and asks, for each episode of a pool


def members(groups: np.ndarray) -> list[np.ndarray]:
    """The episodes of each route or scene, which `groups` numbers from 0."""
    return np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum()[:-1])


def certified_on(
    ladders: Mapping[Family, Sequence[Point]],
    table: Table,
    drawn: Sequence[np.ndarray],
    success: float,
    delta: float,
    seed: int,
    test: Test = "betting",
) -> Trial | None:
    """`drawn` holds the episodes of each unit. One that is drawn twice counts as two."""
    episodes, groups = np.concatenate(drawn), np.arange(len(drawn)).repeat([*map(len, drawn)])
    rows = {id(point): table[family, point.label] for family, points in ladders.items() for point in points}
    units = Units(groups, test=test, seed=seed)
    return learn_then_test(ladders, lambda p: Outcomes(*rows[id(p)][:, episodes]), units, success, delta).chosen
