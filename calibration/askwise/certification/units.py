"""What a certificate counts as independent, and how it tests it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from askwise.certification.betting import betting_p_value
from askwise.certification.bounds import allowed_failures, p_value, routes_needed
from askwise.errors import InputError

Test = Literal["betting", "hoeffding-bentkus"]
CertifiedUnit = Literal["episode", "scene"]  # episodes are counted by their routes


def check_choices(test: Test, unit: CertifiedUnit = "episode") -> None:
    """Raise `InputError` for an unknown test or unit."""
    for name, value, known in (("test", test, get_args(Test)), ("unit", unit, get_args(CertifiedUnit))):
        if value not in known:
            raise InputError(f"{name} must be {' or '.join(known)}, not {value!r}.")


def numbered(names: Sequence[str]) -> np.ndarray:
    """Replace each name by a number from 0, so that equal names get equal numbers."""
    return np.unique(names, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Units:
    """The certifying episodes' routes or, where `scenes` is given, their buildings. Both are numbered from 0."""

    routes: np.ndarray
    scenes: np.ndarray | None = None
    test: Test = "betting"
    seed: int = 0

    @cached_property
    def count(self) -> int:
        """The number of routes, or of buildings if those are counted."""
        return int((self.routes if self.scenes is None else self.scenes).max()) + 1

    @property
    def binary(self) -> bool:
        """Whether each unit has one episode. The exact binomial test then takes the place of `test`."""
        return self.count == len(self.routes)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each unit's mean, from a value for each episode. Within a building, each route weighs the same."""
        shares = 1 / np.bincount(self.routes)[self.routes]
        groups = self.routes if self.scenes is None else self.scenes
        return np.asarray(np.bincount(groups, values * shares) / np.bincount(groups, shares))

    def p_value(self, failed: np.ndarray, target: float, level: float) -> float:
        """The p-value of "success is below the target", from each unit's share of failed episodes."""
        if self.binary or self.test != "betting":
            return p_value(float(failed.sum()), self.count, target, self.binary)
        return betting_p_value(np.random.default_rng(self.seed).permutation(failed), 1 - target, level)

    def aim(self, target: float, level: float) -> float:
        """The success to fit a rule for: halfway from the target to what this many units must show to pass."""
        failures = max(allowed_failures(self.count, target, level, self.binary or self.test == "betting"), 0)
        return (target + 1 - failures / self.count) / 2


def units_needed(rate: float, target: float, level: float, binary: bool, test: Test) -> int | None:
    """How many units it takes for a rule whose true success is `rate` to pass four times in five.

    That holds however the episodes of a unit depend on each other.
    """
    if binary or test != "betting":
        return routes_needed(rate, target, level, binary)
    # Betting equals the binomial test where nothing fails, and otherwise beats that test at half the level.
    return routes_needed(rate, target, level if rate == 1 else level / 2, binary=True)
