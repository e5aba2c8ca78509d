"""Tests of "success is below the target", with routes as the independent unit."""

import math

from scipy.special import bdtr, rel_entr

from askwise.errors import InputError

_MOST_ROUTES = 10**7


def check_success(success: float) -> None:
    """Raise `InputError` unless a target of success is a rate between 0 and 1."""
    if not 0 < success < 1:
        hint = f" For {success:g}%, give {success / 100:.4g}." if 1 < success < 100 else ""
        hint = " No number of routes can prove that a robot never fails." if success in (1, 100) else hint
        raise InputError(f"success is a rate above 0 and below 1, not {success:g}.{hint}")


def p_value(failures: float, routes: int, target: float, binary: bool) -> float:
    """The p-value of "success is below the target". `failures` sums each route's share of failed episodes.

    With one episode a route (`binary`) this is the exact binomial test. Otherwise it is Hoeffding-Bentkus (Angelopoulos
    et al. 2021), which holds however a route's episodes depend on each other.
    """
    allowed = 1 - target
    tail = float(bdtr(min(math.ceil(failures - 1e-9), routes), routes, allowed))  # thirds do not add up exactly
    if binary:
        return tail
    rate = min(failures / routes, allowed)
    return min(math.exp(-routes * (rel_entr(rate, allowed) + rel_entr(1 - rate, 1 - allowed))), math.e * tail)


def lower_bound(failures: float, routes: int, delta: float, binary: bool) -> float:
    """The highest target that these routes certify, for a rule chosen without them."""
    low, high = 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if p_value(failures, routes, middle, binary) <= delta else (low, middle)
    return low


def allowed_failures(routes: int, target: float, delta: float, binary: bool) -> int:
    """The most routes that may fail while the target is still certified. It is -1 if there are too few routes."""
    low, high = -1, routes
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if p_value(middle, routes, target, binary) <= delta else (low, middle)
    return low


def routes_needed(rate: float, target: float, delta: float, binary: bool, power: float = 0.8) -> int | None:
    """Routes with which a rule whose true success is `rate` passes with probability `power`; None if none will do.

    It takes a route's episodes to fail together, which is the worst case. Power is a sawtooth in the count, so a
    few counts just below this one may also do, and a few just above may not.
    """

    def enough(routes: int) -> bool:
        failures = allowed_failures(routes, target, delta, binary)
        return failures >= 0 and bool(bdtr(failures, routes, 1 - rate) >= power)

    if rate <= target:
        return None
    routes = max(math.floor(math.log(delta) / math.log(target)), 1)  # fewer will not do even if none fails
    routes += not enough(routes)
    while routes <= _MOST_ROUTES and not enough(routes):
        routes += 1 + routes // 200
    return routes if routes <= _MOST_ROUTES else None
