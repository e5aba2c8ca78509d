"""The trips that were steered, what became of each, and what can truly be said of them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from askwise.conformal.guarantee import Guarantee, clause
from askwise.errors import Cautions
from askwise.journal.entries import TripState
from askwise.monitoring.steering.beyond_help import FALSE_ALARM, failing_stretch

DELTA = 0.05  # the chance that a bound from sampled verdicts is ever wrong
_TILTS = np.geomspace(0.04, 5, 8)
_POINTS, _LISTED = 200, 100
_MANY_MISSING = 5


class SteeredTrip(NamedTuple):
    """What steering knows of one trip."""

    state: TripState
    drawn: bool  # for a verdict, before it began
    always: bool  # it asked at every step
    asks: int = 0


@dataclass(frozen=True)
class SteeringStatus:
    """How steering stands: the success so far, the rule for the next trip, and the verdicts that are missing."""

    target_success: float
    verdict_share: float
    trips: int
    missing: int  # verdicts that are wanted and have not come. They count as failures
    expired: int  # trips whose request for help expired. They count as failures, and move no level
    success: float | None  # of the trips so far; an estimate if verdicts are sampled. None before the first
    success_bound: float
    asks_per_episode: float | None
    level: float
    rule: str  # for the next trip, in words
    ask_always: bool
    unreachable: bool  # help alone does not reach the target
    statement: str
    warnings: tuple[str, ...]
    wanted: list[str]  # the latest trips whose verdict is missing, oldest first
    curve_trips: list[int]
    curve_success: list[float]  # these two are means up to each of `curve_trips`
    curve_asks: list[float]


def most_failures(seen: int, share: float) -> float:
    """A bound on how many trips failed, where each was looked at with probability `share` and `seen` of those failed.

    For each t, exp(-t seen) / (1 - share + share exp(-t))^failed is a martingale, whatever decides the failures. So
    is the mean over several t, which by Ville's inequality ever reaches 1 / DELTA with probability at most DELTA.
    """
    if share == 1:
        return seen
    slopes, limit = -np.log1p(share * np.expm1(-_TILTS)), math.log(len(_TILTS) / DELTA)
    low, high = 0, math.ceil(((limit + _TILTS * seen) / slopes).min())
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if np.logaddexp.reduce(middle * slopes - _TILTS * seen) < limit else (low, middle)
    return low


class Account:
    """The trips of one robot under one target, and what can be promised of them."""

    def __init__(self, target_success: float, verdict_share: float) -> None:
        self.target_success, self.verdict_share = target_success, verdict_share
        self.trips: dict[str, SteeredTrip] = {}
        # What each kind of trip adds to the count of failures, so that its expectation is the true count or more.
        self._charges = {"failed": 1.0, "wanted": 1 / verdict_share, "went_wrong": 1 / verdict_share}

    def surplus(self, trip: SteeredTrip | None) -> float:
        """The failures that the target allows a trip, less those that it is charged."""
        if trip is None or trip.state in ("under_way", "expired"):
            return 0.0
        return 1 - self.target_success - self._charges.get(trip.state, 0.0)

    def status(self, level: float, rule: str, ask_always: bool) -> SteeringStatus:
        """Sum up the trips so far, with the `level` and the `rule` of the next."""
        ended = [trip for trip in self.trips.values() if trip.state != "under_way"]
        states, count = Counter(trip.state for trip in ended), len(ended)
        seen = states["wanted"] + states["went_wrong"]
        hidden = min(max(most_failures(seen, self.verdict_share), seen), seen + states["not_asked"])
        bound = (count - states["failed"] - states["expired"] - hidden) / count if count else 0.0
        numbers = np.arange(1, count + 1)
        charges = self._charges | {"expired": 1.0}
        success = np.maximum(1 - np.cumsum([charges.get(trip.state, 0.0) for trip in ended]) / numbers, 0)
        asks = np.cumsum([trip.asks for trip in ended]) / numbers
        shown = np.unique(np.linspace(0, count - 1, min(count, _POINTS)).round().astype(int))
        cautions = Cautions()
        if unreachable := self._beyond_help(ended) if ask_always else "":
            cautions.add(unreachable, "target_unreachable")
        if states["wanted"] >= _MANY_MISSING:
            cautions.add(
                f"{states['wanted']} missing verdicts make the robot ask more than it may need to. Give them, late as "
                "they are, or ask for verdicts on a smaller share of trips.",
                "missing_verdicts",
            )
        if expired := sum(trip.state == "expired" for trip in ended[-_LISTED:]):
            cautions.add(
                f"{expired} of the last {min(count, _LISTED)} trips failed because nobody answered the request for "
                "help in time. See that an operator is called, or raise help_timeout.",
                "expired_requests",
            )
        wanted = (name for name, trip in reversed(self.trips.items()) if trip.state == "wanted")
        return SteeringStatus(
            target_success=self.target_success,
            verdict_share=self.verdict_share,
            trips=count,
            missing=states["wanted"],
            expired=states["expired"],
            success=float(success[-1]) if count else None,
            success_bound=bound,
            asks_per_episode=float(asks[-1]) if count else None,
            level=level,
            rule=rule,
            ask_always=ask_always,
            unreachable=bool(unreachable),
            statement=self._guarantee(count, bound, states["wanted"], states["expired"], cautions).statement,
            warnings=tuple(cautions),
            wanted=list(islice(wanted, _LISTED))[::-1],
            curve_trips=numbers[shown].tolist(),
            curve_success=success[shown].tolist(),
            curve_asks=asks[shown].tolist(),
        )

    def guarantee(self, status: SteeringStatus) -> Guarantee:
        """What is promised of the trips so far."""
        return self._guarantee(status.trips, status.success_bound, status.missing, status.expired, status.warnings)

    def _guarantee(self, trips: int, bound: float, missing: int, expired: int, warnings: Sequence[str]) -> Guarantee:
        claim = clause(
            "steered",
            target=self.target_success,
            trips=trips,
            bound=bound,
            missing=missing,
            expired=expired,
            share=self.verdict_share,
            confidence=1 - DELTA,
        )
        beyond_help = [one for one in warnings if getattr(one, "code", "") == "target_unreachable"]
        return Guarantee(
            kind="steered_success",
            claim=claim,
            losses=tuple(clause("beyond_help", warning=str(one)) for one in beyond_help),
            assumptions=(clause("true_verdicts"),),
            notes=(clause("past_trips"), clause("help_must_suffice")),
        )

    def _beyond_help(self, ended: list[SteeredTrip]) -> str:
        """Why help alone cannot reach the target, or "". Only drawn trips that asked at every step are evidence."""
        judged = (trip for trip in ended if trip.always and trip.drawn and trip.state != "expired")
        failed = np.array([trip.state in ("failed", "went_wrong") for trip in judged], bool)
        if not (count := failing_stretch(failed, 1 - self.target_success)):
            return ""
        return (
            f"Help alone cannot reach the target: {failed[-count:].sum()} of the last {count} judged trips failed "
            "though the robot asked at every step. Find out why they fail, or lower the target. This alarm is ever "
            f"raised in at most {FALSE_ALARM:.0%} of runs where help can reach it."
        )
