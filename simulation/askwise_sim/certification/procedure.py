"""From a world and a policy to a certified calibration."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from askwise.certification.bounds import check_success
from askwise.certification.planning import CERTIFYING_SHARE, FITTING_SHARE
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
from askwise.certification.units import CertifiedUnit, Test, Units, check_choices, numbered, units_needed
from askwise.conditions import Conditions
from askwise.conformal.asking.gate import Gate
from askwise.conformal.asking.rules import DrivingRule
from askwise.conformal.calibration import Calibration
from askwise.conformal.certificate import Certificate
from askwise.conformal.fitting import calibrate
from askwise.conformal.guarantee import no_guarantee, state_certificate
from askwise.conformal.quantile import check_alpha, check_delta
from askwise.conformal.scores import Scorer
from askwise.conformal.set_sizes import smallest_weight
from askwise.errors import Cautions, InputError
from askwise_policies import Policy
from askwise_sim.certification.families import family_rules, measure, pick_family
from askwise_sim.certification.trees import EpisodeTrees
from askwise_sim.oracle import Oracle
from askwise_sim.recording import as_rollouts
from askwise_sim.rollout import Driving, check_action_space, run_episodes
from askwise_sim.world import Episode, World


@dataclass(frozen=True)
class RouteSplit:
    """`fitting` makes and orders the rules, `certifying` tests them, and `sets` calibrates the published sets."""

    fitting: Sequence[Episode]
    certifying: Sequence[Episode]
    sets: Sequence[Episode]

    def __post_init__(self) -> None:
        self.check_apart("route")

    def check_apart(self, kind: str) -> None:
        """That no route, or no scene, serves twice."""
        owners: dict[str, str] = {}
        for part, episodes in vars(self).items():
            if not episodes:
                raise InputError(f"no route is left for '{part}'. Give more routes: `askwise plan` says how many.")
            for name in map(attrgetter(kind), episodes):
                if (owner := owners.setdefault(name, part)) != part:
                    raise InputError(f"{kind} {name} is in both '{owner}' and '{part}', which must share none.")

    @classmethod
    def at_random(cls, episodes: Sequence[Episode], seed: int = 0, unit: CertifiedUnit = "episode") -> "RouteSplit":
        """By route, or with `unit="scene"` by building."""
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
        return {part: len({episode.route for episode in episodes}) for part, episodes in vars(self).items()}


@dataclass(frozen=True)
class Certification:
    calibration: Calibration | None  # None if no rule was certified
    verdict: Verdict
    sweeps: dict[Family, list[Point]]  # every rule, on the fitting routes
    routes: dict[str, int]  # in each part of the split
    warnings: tuple[str, ...]


def certify(
    world: World,
    policy: Policy,
    success: float = 0.9,
    delta: float = 0.05,
    *,
    alpha: float = 0.1,
    families: Sequence[Family] = FAMILIES,
    oracle: Oracle | None = None,
    max_steps: int | None = None,
    unit: CertifiedUnit = "episode",
    test: Test = "betting",
    split_delta: bool = False,
    split: RouteSplit | None = None,
    seed: int = 0,
    say: Callable[[str], None] = lambda _: None,
) -> Certification:
    """Find the least-asking rule whose success is at least `success`, with confidence 1 - `delta`.

    The world's routes are split at random unless `split` is given. The step limit is the world's unless
    `max_steps` is. `say` is told of the progress.

    `unit="scene"` splits by building, and certifies the mean over new buildings. `test` applies where a route or
    building has several episodes. One of `families` is picked on the fitting routes and tested at delta; with
    `split_delta` all are tested, and share it.
    """
    check_success(success)
    check_delta(delta)
    check_alpha(alpha)
    check_choices(test, unit)
    check_action_space(world, policy)
    families = list(dict.fromkeys(families))
    if not families or set(families) - set(FAMILIES):
        raise InputError(f"the families are one or more of {', '.join(FAMILIES)}, not {','.join(families)!r}.")
    oracle, split = oracle or Oracle(), split or RouteSplit.at_random(world.episodes, seed, unit)
    Driving(max_steps=max_steps)  # checks the limit
    counts, found = split.counts(), Cautions()
    if trained := {episode.scene for episode in split.certifying} & policy.training_scenes:
        found.add(
            f"the policy was trained on {len(trained)} of the certifying scenes, such as {min(trained)}. Expect less "
            "success in new buildings, and on new routes too if it was trained on these. Certify on unseen buildings.",
            "training_scenes",
        )
    cautions = found.raised()
    scenes = numbered([episode.scene for episode in split.certifying]) if unit == "scene" else None
    units = Units(numbered([episode.route for episode in split.certifying]), scenes, test, seed)
    level = delta / len(families) if split_delta else delta
    if unit == "scene":
        split.check_apart("scene")
        if (least := units_needed(1.0, success, level, units.binary, test)) and units.count < least:
            verdict = Verdict(None, (), counts["certifying"], level, 0.0, least, units.count)
            return Certification(None, verdict, {}, counts, cautions)

    say(f"Fitting rules on {counts['fitting']} routes ...")
    trees, everything = EpisodeTrees(world, policy, split.fitting, oracle, max_steps), np.arange(len(split.fitting))
    aim = units.aim(success, level)
    sweeps = {f: measure(family_rules(f, trees, everything, aim, seed), trees, everything) for f in families}
    if not split_delta:
        groups = numbered([episode.scene if unit == "scene" else episode.route for episode in split.fitting])
        families = [pick_family(sweeps, trees, groups, aim, seed)]

    def driving(rule: DrivingRule) -> Driving:
        return Driving("assisted", _gate(rule), oracle, max_steps)

    def run(point: Point) -> Outcomes:
        say(f"Testing on {counts['certifying']} routes: {point.label}")
        runs = run_episodes(world, policy, driving(point.rule), split.certifying)
        return Outcomes(*np.array([(one.metrics["arrived"], one.asks) for one in runs], dtype=float).T)

    verdict = learn_then_test({f: ladder(sweeps[f]) for f in families}, run, units, success, delta)
    if not (chosen := verdict.chosen):
        return Certification(None, verdict, sweeps, counts, cautions)

    say(f"Calibrating the sets on {counts['sets']} routes ...")
    helping = driving(chosen.rule)
    runs = list(run_episodes(world, policy, helping, split.sets))
    weight = smallest_weight([trees.rollouts(chosen.rule, everything)], Scorer(), alpha)
    sets = calibrate(as_rollouts(runs, helping.conditions(world, policy)), alpha, weight=weight, unit=unit)
    certificate = Certificate(
        success=success,
        delta=delta,
        routes=verdict.routes,
        scenes=verdict.scenes,
        observed_success=chosen.success,
        asks_per_episode=chosen.asks,
        asks_interval=chosen.asks_interval,
    )
    changes = {
        "certificate": certificate,
        "ladder": steering_ladder(sweeps[chosen.family], chosen.rule),
        "guarantee": state_certificate(certificate, sets.guarantee),
        "warnings": (*cautions, *sets.warnings),
        "fitting_routes": tuple(sorted({episode.route for episode in (*split.fitting, *split.certifying)})),
    }
    return Certification(sets.model_copy(update=changes), verdict, sweeps, counts, (*cautions, *sets.warnings))


def _gate(rule: DrivingRule) -> Gate:
    """A gate for a rule whose sets are not calibrated yet. No driving rule reads them."""
    blank = dict.fromkeys(("episodes", "scenes", "routes", "scores", "doubts"), ())
    guarantee = no_guarantee("the rule is on trial", Conditions())
    settings = {"alpha": 0.5, "threshold": None, "rank": 1, "unit": "episode", "sweep": (), "sample": blank}
    return Gate(Calibration.model_validate(settings | {"ask_rule": rule, "guarantee": guarantee, "method": Scorer()}))
