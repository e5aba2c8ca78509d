"""The three families of ask rules, made and measured on the fitting routes."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from askwise.certification.gain_regression import GainRegression
from askwise.certification.selection import Family, Point, cheapest_family
from askwise.certification.trees import Trees
from askwise.conformal.asking.rules import ConfidenceRule, DrivingRule, FittedRule, FrozenSetRule, GainNetwork
from askwise.conformal.quantile import conformal_threshold
from askwise.conformal.scores import Scorer, episode_maxima, teacher_scores

Labelled = tuple[DrivingRule, str]
NEVER = ConfidenceRule(doubt=math.inf)
_ROUNDS = 8
_ALPHAS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5)
_TAUS = range(1, 13)
_DOUBTS = (0, 0.001, 0.003, 0.01, 0.02, 0.035, *(np.arange(2, 37) / 40).tolist(), math.inf)
_PRICES = (-1, -0.1, -0.05, -0.02, *(np.arange(25) / 100).tolist(), *(np.arange(13, 25) / 50).tolist(), 0.6, 0.8, 1)
_FIRST_PRICE, _LEAST_PRICE, _MOST_PRICE = 0.1, 0.01, 0.4
_KEPT_ROUNDS, _FADE = 4, 0.6  # earlier rounds' steps stay in the regression, or the rule swings
_ITERATIONS = 25
_FOLDS = 3


def family_rules(family: Family, trees: Trees, episodes: np.ndarray, aim: float, seed: int = 0) -> list[Labelled]:
    """One family's rules, each with its label. The fitted rule is made to be at its best near the success `aim`."""
    if family == "set_size":
        return set_size_rules(trees, episodes)
    rules: list[DrivingRule] = [ConfidenceRule(doubt=doubt) for doubt in _DOUBTS]
    if family == "fitted":
        network = fit_network(trees, episodes, aim, seed)
        rules = [FittedRule(price=price, network=network) for price in _PRICES]
    return [(rule, rule.describe()) for rule in rules]


def set_size_rules(trees: Trees, episodes: np.ndarray, alphas: Iterable[float] = _ALPHAS) -> list[Labelled]:
    """The ENCP paper's rule at each alpha, calibrated on these episodes without help and then frozen."""
    alone, method = trees.rollouts(NEVER, episodes), Scorer()
    scores = episode_maxima(teacher_scores(method.score_rollouts(alone), alone), alone)
    always = FrozenSetRule(tau=0, method=method, threshold=math.inf)
    rules: list[Labelled] = [(always, always.describe())]
    for alpha in alphas:
        threshold = max(conformal_threshold(scores, alpha), 0.0)  # an episode with no label scores -inf
        for tau in _TAUS:
            rules.append((FrozenSetRule(tau=tau, method=method, threshold=threshold), f"alpha {alpha:g}, tau {tau}"))
    return rules


def measure(rules: Sequence[Labelled], trees: Trees, episodes: np.ndarray) -> list[Point]:
    """Each rule's success and asks on these episodes."""
    trees.prepare([rule for rule, _ in rules], episodes)
    return [Point(rule, label, *(float(x.mean()) for x in trees.run(rule, episodes))) for rule, label in rules]


def pick_family(
    sweeps: Mapping[Family, Sequence[Point]], trees: Trees, groups: np.ndarray, aim: float, seed: int
) -> Family:
    """The family that asks least, by cross-validation over `groups`, which numbers each episode's route or scene.

    Only the fitted rule learns enough to flatter itself, so only it is fitted again, and only if it is ahead.
    """
    best, count = cheapest_family(sweeps, aim), int(groups.max()) + 1
    if best != "fitted" or len(sweeps) == 1 or count < 2:
        return best
    folds = np.random.default_rng(seed).permutation(count)[groups] % _FOLDS
    totals = np.zeros((len(sweeps[best]), 2))
    for fold in np.unique(folds):
        rules, unseen = family_rules(best, trees, np.flatnonzero(folds != fold), aim, seed), folds == fold
        totals += unseen.sum() * np.array([point[2:] for point in measure(rules, trees, np.flatnonzero(unseen))])
    means = (totals / len(groups)).tolist()
    fair = [Point(point.rule, point.label, *mean) for point, mean in zip(sweeps[best], means, strict=True)]
    return cheapest_family({**sweeps, best: fair}, aim)


def fit_network(trees: Trees, episodes: np.ndarray, aim: float, seed: int) -> GainNetwork:
    """Fit the rule's network, by approximate policy iteration on success - price * asks.

    At each step that the present rule reaches, the episode is finished both ways, with an ask and without. The network
    is regressed on the difference, and the next rule asks where that is worth the price. The price moves until success
    is near `aim`.
    """
    rule: DrivingRule = ConfidenceRule(doubt=0.3)
    price, regression = _FIRST_PRICE, None
    kept: deque[tuple[np.ndarray, ...]] = deque(maxlen=_KEPT_ROUNDS)
    for _ in range(_ROUNDS):
        visits = trees.visits(rule, episodes)
        asking, acting = (trees.follow(rule, visits.nodes, visits.memory, first)[0] for first in (True, False))
        kept.appendleft((trees.features(visits), asking.success - acting.success, asking.asks - 1 - acting.asks))
        features, more_success, more_later_asks = map(np.concatenate, zip(*kept, strict=True))
        fades = _FADE ** np.arange(len(kept))
        shares = np.repeat(fades / fades.sum(), [len(one[0]) for one in kept])
        regression = regression or GainRegression(features, seed)
        network = regression.fit(features, more_success - price * more_later_asks, shares, _ITERATIONS)
        price = _next_price(trees, episodes, network, price, aim)
        rule = FittedRule(price=price, network=network)
    return network


def _next_price(trees: Trees, episodes: np.ndarray, network: GainNetwork, price: float, aim: float) -> float:
    """The highest of some nearby prices that reaches the aim, or else the lowest."""
    for factor in (1.3, 1.15, 1.0, 0.87, 0.75):
        near = min(max(price * factor, _LEAST_PRICE), _MOST_PRICE)
        if trees.run(FittedRule(price=near, network=network), episodes).success.mean() >= aim:
            break
    return near
