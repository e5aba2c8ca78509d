"""From episodes that can be run under any ask rule to a certified calibration."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

import numpy as np

from askwise.certification.bounds import check_success
from askwise.certification.families import family_rules, measure, pick_family
from askwise.certification.planning import CERTIFYING_SHARE, FITTING_SHARE
from askwise.certification.play_log import PlayLog
from askwise.certification.selection import (
    FAMILIES,
    Family,
    Outcomes,
    Point,
    Verdict,
    ladder,
    learn_then_test,
    steering_ladder,
)
from askwise.certification.trees import Trees
from askwise.certification.units import CertifiedUnit, Test, Units, check_choices, numbered, units_needed
from askwise.conformal.asking.gate import Gate
from askwise.conformal.asking.rules import DrivingRule
from askwise.conformal.calibration import Calibration, uncalibrated
from askwise.conformal.certificate import Certificate
from askwise.conformal.claims import state_certificate
from askwise.conformal.fitting import calibrate
from askwise.conformal.quantile import check_alpha, check_delta
from askwise.conformal.scores import Scorer
from askwise.conformal.set_sizes import smallest_weight
from askwise.errors import Caution, Cautions, InputError
from askwise.rollouts.data import Rollouts


class Routed(Protocol):
    """An episode that names its route and its scene."""

    @property
    def route(self) -> str:
        """The name of its route."""

    @property
    def scene(self) -> str:
        """The name of its building."""


E = TypeVar("E", bound=Routed)


@dataclass(frozen=True)
class RouteSplit(Generic[E]):
    """The episodes of a certification, in three parts that share no route.

    Args:
        fitting: The episodes that make the ask rules, and put them in order.
        certifying: The episodes that test the rules.
        sets: The episodes that calibrate the prediction sets.
    """

    fitting: Sequence[E]
    certifying: Sequence[E]
    sets: Sequence[E]

    def __post_init__(self) -> None:
        self.check_apart("route")

    def check_apart(self, kind: str) -> None:
        """Raise `InputError` if a part is empty, or shares a name of this `kind`, "route" or "scene", with another."""
        owners: dict[str, str] = {}
        for part, episodes in vars(self).items():
            if not episodes:
                raise InputError(f"no route is left for '{part}'. Give more routes: `askwise plan` says how many.")
            for name in map(attrgetter(kind), episodes):
                if (owner := owners.setdefault(name, part)) != part:
                    raise InputError(f"{kind} {name} is in both '{owner}' and '{part}', which must share none.")

    @classmethod
    def at_random(cls, episodes: Sequence[E], seed: int = 0, unit: CertifiedUnit = "episode") -> "RouteSplit[E]":
        """Split `episodes` at random with `seed`. Routes stay whole, and so do buildings if `unit` is "scene"."""
        name = attrgetter("scene" if unit == "scene" else "route")
        names = sorted(set(map(name, episodes)))
        random.Random(seed).shuffle(names)
        fitting = max(int(len(names) * FITTING_SHARE), 1)
        certifying = fitting + max(int(len(names) * CERTIFYING_SHARE), 1)
        if unit == "scene" and len(names) <= certifying:
            raise InputError(
                f"{len(names)} buildings cannot be split in three. To certify 0.9 takes 29 certifying buildings, so 58 "
                "in all: `askwise plan --unit scene --success S` has the counts."
            )
        parts = map(set, (names[:fitting], names[fitting:certifying], names[certifying:]))
        return cls(*([episode for episode in episodes if name(episode) in part] for part in parts))

    def counts(self) -> dict[str, int]:
        """The number of routes in each part."""
        return {part: len({episode.route for episode in episodes}) for part, episodes in vars(self).items()}


@dataclass(frozen=True)
class Certification:
    """The result of a certification.

    Attributes:
        calibration: The certified calibration, or None if no rule was certified.
        verdict: Each rule's test, and the one that was chosen.
        sweeps: Every rule's success and asks on the fitting routes, by family.
        routes: The number of routes in each part of the split.
        warnings: What weakens the result, in words.
        episodes: How many episodes it was given.
        plays: How many times an episode was played to its end, under one rule or another.
        resumed: How many of those plays were taken from a checkpoint.
    """

    calibration: Calibration | None
    verdict: Verdict
    sweeps: dict[Family, list[Point]]
    routes: dict[str, int]
    warnings: tuple[str, ...]
    episodes: int
    plays: int
    resumed: int

    @property
    def plays_per_episode(self) -> float:
        """What it cost, as a multiple of one evaluation on the same episodes."""
        return self.plays / self.episodes

    def describe_plays(self) -> str:
        """Say how many plays the certification took."""
        cost = (
            f"It took {self.plays} plays of {self.episodes} episodes, which is {self.plays_per_episode:.1f} for each."
        )
        return f"{cost} An earlier attempt had made {self.resumed} of them." if self.resumed else cost


class Bench(ABC, Generic[E]):
    """What plays the episodes: a world with a policy, or a user's own loop."""

    deterministic = False  # whether trees give each rule the outcomes that playing them would

    def __init__(self, episodes: Sequence[E], log: PlayLog) -> None:
        self.episodes = episodes
        self.log = log

    def cautions(self, split: RouteSplit[E]) -> Cautions:
        """Warnings about this split."""
        return Cautions()

    @abstractmethod
    def trees(self, episodes: Sequence[E]) -> Trees:
        """The trees of continuations of these episodes."""

    @abstractmethod
    def hinders_fitting(self) -> str:
        """Why no fitted rule can be made, once the trees are begun; empty if one can."""

    @abstractmethod
    def outcomes(self, gate: Gate, episodes: Sequence[E]) -> Outcomes:
        """Play these episodes with this gate, and return their success and asks."""

    @abstractmethod
    def rollouts(self, gate: Gate, episodes: Sequence[E]) -> Rollouts:
        """Play these episodes with this gate, and return their steps."""


def certify_on(
    bench: Bench[E],
    success: float,
    delta: float,
    alpha: float,
    families: Sequence[Family],
    unit: CertifiedUnit,
    test: Test,
    split_delta: bool,
    split: RouteSplit[E] | None,
    seed: int,
    say: Callable[[str], None],
) -> Certification:
    """Certify an ask rule on a bench. `askwise_sim.certify` explains the arguments."""
    check_success(success)
    check_delta(delta)
    check_alpha(alpha)
    check_choices(test, unit)
    families = list(dict.fromkeys(families))
    if not families or set(families) - set(FAMILIES):
        raise InputError(f"the families are one or more of {', '.join(FAMILIES)}, not {','.join(families)!r}.")
    split = split or RouteSplit.at_random(bench.episodes, seed, unit)
    counts, cautions = split.counts(), bench.cautions(split).raised()
    scenes = numbered([episode.scene for episode in split.certifying]) if unit == "scene" else None
    units = Units(numbered([episode.route for episode in split.certifying]), scenes, test, seed)
    level = delta / len(families) if split_delta else delta
    episodes = sum(map(len, vars(split).values()))

    def result(made: Calibration | None, verdict: Verdict, sweeps: dict[Family, list[Point]]) -> Certification:
        warnings = made.warnings if made else cautions
        return Certification(made, verdict, sweeps, counts, warnings, episodes, bench.log.plays, bench.log.resumed)

    if unit == "scene":
        split.check_apart("scene")
        if (least := units_needed(1.0, success, level, units.binary, test)) and units.count < least:
            verdict = Verdict(None, (), counts["certifying"], level, 0.0, least, units.count)
            return result(None, verdict, {})

    say(f"Fitting rules on {counts['fitting']} routes ...")
    trees, everything = bench.trees(split.fitting), np.arange(len(split.fitting))
    if "fitted" in families and (hindrance := bench.hinders_fitting()):
        if not (families := [family for family in families if family != "fitted"]):
            raise InputError(f"{hindrance}, so no fitted rule can be made. Choose other families.")
        left_out = Caution(f"{hindrance}, so the fitted rule is left out.", "no_fitted_rule")
        cautions += Cautions([left_out]).raised()
    aim = units.aim(success, level)
    sweeps = {f: measure(family_rules(f, trees, everything, aim, seed), trees, everything) for f in families}
    if not split_delta:
        groups = numbered([episode.scene if unit == "scene" else episode.route for episode in split.fitting])
        families = [pick_family(sweeps, trees, groups, aim, seed)]

    def run(point: Point) -> Outcomes:
        say(f"Testing on {counts['certifying']} routes: {point.label}")
        return bench.outcomes(trial_gate(point.rule), split.certifying)

    def tested(outcomes: Callable[[Point], Outcomes]) -> Verdict:
        return learn_then_test({f: ladder(sweeps[f]) for f in families}, outcomes, units, success, delta)

    verdict = (
        bench.deterministic and _by_trees(bench.trees(split.certifying), len(split.certifying), tested, run)
    ) or tested(run)
    if not (chosen := verdict.chosen):
        return result(None, verdict, sweeps)

    say(f"Calibrating the sets on {counts['sets']} routes ...")
    weight = smallest_weight([trees.rollouts(chosen.rule, everything)], Scorer(), alpha)
    sets = calibrate(bench.rollouts(trial_gate(chosen.rule), split.sets), alpha, weight=weight, unit=unit)
    certificate = Certificate(
        success=success,
        delta=delta,
        routes=verdict.routes,
        scenes=verdict.scenes,
        buildings=tuple(sorted({episode.scene for episode in split.certifying})),
        observed_success=chosen.success,
        asks_per_episode=chosen.asks,
        asks_interval=chosen.asks_interval,
    )
    changes = {
        "certificate": certificate,
        "ladder": steering_ladder(sweeps[chosen.family], chosen.rule),
        "guarantee": state_certificate(certificate, sets.guarantee, sets.level()),
        "warnings": (*cautions, *sets.warnings),
        "fitting_routes": tuple(sorted({episode.route for episode in (*split.fitting, *split.certifying)})),
    }
    return result(sets.model_copy(update=changes), verdict, sweeps)


def _by_trees(
    trees: Trees, count: int, tested: Callable[[Callable[[Point], Outcomes]], Verdict], run: Callable[[Point], Outcomes]
) -> Verdict | None:
    """Test every rule on trees, for the cost of about two passes.

    None unless an ordinary pass confirms the chosen rule.
    """
    everything = np.arange(count)
    verdict = tested(lambda point: trees.run(point.rule, everything))
    last = verdict.chosen or verdict.trials[0]
    ordinary = run(Point(last.rule, last.label, last.success, last.asks))
    return verdict if np.array_equal(ordinary.success, trees.run(last.rule, everything).success) else None


def trial_gate(rule: DrivingRule) -> Gate:
    """A gate for a rule whose sets are not calibrated yet. No driving rule reads them."""
    return Gate(uncalibrated(rule, "on_trial"))
