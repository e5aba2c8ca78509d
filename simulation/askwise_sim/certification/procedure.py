"""From a world and a policy to a certified calibration."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from askwise.certification.bounds import allowed_failures, check_success
from askwise.certification.planning import CERTIFYING_SHARE, FITTING_SHARE
from askwise.certification.selection import FAMILIES, Family, Outcomes, Point, Verdict, ladder, learn_then_test
from askwise.conditions import Conditions
from askwise.conformal.asking.gate import Gate
from askwise.conformal.asking.rules import DrivingRule
from askwise.conformal.calibration import Calibration
from askwise.conformal.certificate import Certificate
from askwise.conformal.fitting import calibrate
from askwise.conformal.guarantee import no_guarantee, state_certificate
from askwise.conformal.quantile import check_alpha, check_delta
from askwise.conformal.scores import Scorer
from askwise.errors import Cautions, InputError
from askwise_policies import Policy
from askwise_sim.certification.families import family_rules, measure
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
        owners: dict[str, str] = {}
        for part, episodes in vars(self).items():
            if not episodes:
                raise InputError(f"no route is left for '{part}'. Give more routes: `askwise plan` says how many.")
            for episode in episodes:
                if (owner := owners.setdefault(episode.route, part)) != part:
                    raise InputError(f"route {episode.route} is in both '{owner}' and '{part}', which must share none.")

    @classmethod
    def at_random(cls, episodes: Sequence[Episode], seed: int = 0) -> "RouteSplit":
        routes = sorted({episode.route for episode in episodes})
        random.Random(seed).shuffle(routes)
        fitting = max(int(len(routes) * FITTING_SHARE), 1)
        certifying = fitting + max(int(len(routes) * CERTIFYING_SHARE), 1)
        parts = map(set, (routes[:fitting], routes[fitting:certifying], routes[certifying:]))
        return cls(*([episode for episode in episodes if episode.route in part] for part in parts))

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
    split: RouteSplit | None = None,
    seed: int = 0,
    say: Callable[[str], None] = lambda _: None,
) -> Certification:
    """Find the least-asking rule whose success is at least `success`, with confidence 1 - `delta`.

    The world's routes are split at random unless `split` is given. The step limit is the world's unless
    `max_steps` is. `say` is told of the progress.
    """
    check_success(success)
    check_delta(delta)
    check_alpha(alpha)
    check_action_space(world, policy)
    families = list(dict.fromkeys(families))
    if not families or set(families) - set(FAMILIES):
        raise InputError(f"the families are one or more of {', '.join(FAMILIES)}, not {','.join(families)!r}.")
    oracle, split = oracle or Oracle(), split or RouteSplit.at_random(world.episodes, seed)
    Driving(max_steps=max_steps)  # checks the limit
    counts, found = split.counts(), Cautions()
    if trained := {episode.scene for episode in split.certifying} & policy.training_scenes:
        found.add(
            f"the policy was trained on {len(trained)} of the certifying scenes, such as {min(trained)}. Expect less "
            "success in new buildings, and on new routes too if it was trained on these. Certify on unseen buildings.",
            "training_scenes",
        )
    cautions = found.raised()
    routes = np.unique([episode.route for episode in split.certifying], return_inverse=True)[1]

    say(f"Fitting rules on {counts['fitting']} routes ...")
    trees, everything = EpisodeTrees(world, policy, split.fitting, oracle, max_steps), np.arange(len(split.fitting))
    aim = fitting_aim(routes, success, delta / len(families))
    sweeps = {f: measure(family_rules(f, trees, everything, aim, seed), trees, everything) for f in families}
    del trees  # it holds a policy state for every node

    def driving(rule: DrivingRule) -> Driving:
        return Driving("assisted", _gate(rule), oracle, max_steps)

    def run(point: Point) -> Outcomes:
        say(f"Testing on {counts['certifying']} routes: {point.label}")
        runs = run_episodes(world, policy, driving(point.rule), split.certifying)
        return Outcomes(*np.array([(one.metrics["success"], one.asks) for one in runs], dtype=float).T)

    verdict = learn_then_test({f: ladder(sweeps[f]) for f in families}, run, routes, success, delta)
    if not (chosen := verdict.chosen):
        return Certification(None, verdict, sweeps, counts, cautions)

    say(f"Calibrating the sets on {counts['sets']} routes ...")
    helping = driving(chosen.rule)
    runs = list(run_episodes(world, policy, helping, split.sets))
    sets = calibrate(as_rollouts(runs, helping.conditions(world, policy)), alpha)
    certificate = Certificate(
        success=success,
        delta=delta,
        routes=verdict.routes,
        observed_success=chosen.success,
        asks_per_episode=chosen.asks,
        asks_interval=chosen.asks_interval,
    )
    changes = {
        "certificate": certificate,
        "guarantee": state_certificate(certificate, sets.guarantee),
        "warnings": (*cautions, *sets.warnings),
        "fitting_routes": tuple(sorted({episode.route for episode in (*split.fitting, *split.certifying)})),
    }
    return Certification(sets.model_copy(update=changes), verdict, sweeps, counts, (*cautions, *sets.warnings))


def fitting_aim(routes: np.ndarray, success: float, level: float) -> float:
    """Halfway from the target to the success that the certifying routes must show. It uses only their number."""
    sizes = np.bincount(routes)
    failures = max(allowed_failures(len(sizes), success, level, bool(sizes.max() == 1)), 0)
    return (success + 1 - failures / len(sizes)) / 2


def _gate(rule: DrivingRule) -> Gate:
    """A gate for a rule whose sets are not calibrated yet. No driving rule reads them."""
    blank = dict.fromkeys(("episodes", "scenes", "routes", "scores", "doubts"), ())
    guarantee = no_guarantee("the rule is on trial", Conditions())
    settings = {"alpha": 0.5, "threshold": None, "rank": 1, "unit": "episode", "sweep": (), "sample": blank}
    return Gate(Calibration.model_validate(settings | {"ask_rule": rule, "guarantee": guarantee, "method": Scorer()}))
