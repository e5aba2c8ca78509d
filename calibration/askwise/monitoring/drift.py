"""The drift monitor: one martingale on the policy's doubt, and one on the episode score.

Each value is ranked among the reference and all earlier live values. The bets are mixed over the episode at which a
change comes, so the delay grows only with the logarithm of the quiet time before it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from askwise.conditions import Conditions
from askwise.conformal.asking.gate import Gate
from askwise.conformal.calibration import Calibration
from askwise.conformal.differences import differences as compared
from askwise.conformal.guarantee import Guarantee
from askwise.conformal.scores import episode_maxima, teacher_scores
from askwise.errors import Caution, Cautions, InputError
from askwise.monitoring.martingale import EITHER_WAY, RISING, Martingale
from askwise.rollouts.data import EpisodeName, Rollouts

Statistic = Literal["doubt", "score"]
_CAUSES = {
    "doubt": "the policy's doubt is no longer as it was in the calibration",
    "score": "the right actions score worse than they did in the calibration",
}


class DriftMonitor:
    """Raises an alarm when new episodes stop looking like the calibration's.

    Args:
        calibration: Its sample is the reference.
        false_alarm: The chance that it ever raises the alarm while the episodes stay exchangeable with the reference.
        seed: Seeds the breaking of ties.
    """

    def __init__(self, calibration: Calibration, false_alarm: float = 0.01, seed: int = 0) -> None:
        if not 0 < false_alarm < 1:
            raise InputError(f"the false-alarm probability is a fraction between 0 and 1, not {false_alarm:g}.")
        self.calibration, self.false_alarm = calibration, false_alarm
        self.alarm: Statistic | None = None  # the one that raised it; it stays
        self.log10_limit = math.log10(len(_CAUSES) / false_alarm)  # the budget is split evenly
        sample, rng = calibration.sample, np.random.default_rng(seed)
        firsts: dict[object, int] = {}
        for index, (scene, route) in enumerate(zip(sample.scenes, sample.routes, strict=True)):
            firsts.setdefault(index if route is None else (scene, route), index)
        self.martingales: dict[Statistic, Martingale] = {
            "doubt": Martingale([sample.doubts[index] for index in firsts.values()], EITHER_WAY, rng),
            # Lower scores only raise coverage, and a reference may hold the infinities of unfinished audits.
            "score": Martingale([sample.scores[index] for index in firsts.values()], RISING, rng),
        }
        self._routes = {statistic: set(firsts) for statistic in self.martingales}

    def add(self, statistic: Statistic, value: float, name: EpisodeName) -> bool:
        """Count an episode's statistic, unless its route is in the reference or has been counted already."""
        if name.route is not None:
            if (name.scene, name.route) in self._routes[statistic]:
                return False
            self._routes[statistic].add((name.scene, name.route))
        martingale = self.martingales[statistic]
        martingale.add(value)
        if self.alarm is None and martingale.log10 >= self.log10_limit:
            self.alarm = statistic
        return True

    def scores(self, rollouts: Rollouts) -> np.ndarray:
        """Each episode's score over the calibration's span; -inf for one with no label."""
        steps = teacher_scores(self.calibration.method.score_rollouts(rollouts), rollouts)
        return episode_maxima(np.where(rollouts.in_span(self.calibration.span), steps, -np.inf), rollouts)

    @property
    def cause(self) -> str:
        """The alarm in words, or "" if there is none."""
        return f"Drift: {_CAUSES[self.alarm]}. Its guarantee may no longer hold." if self.alarm else ""

    def mismatch(self, live: Conditions) -> str:
        """A warning if the `live` conditions alone make episodes unlike the reference. Otherwise it is ""."""
        then, differences = self.calibration.guarantee.conditions, []
        driver = then.driver or ("policy" if live.driver == "assisted" else None)  # what calibrate assumes
        if driver and live.driver and driver != live.driver and not self._same_opening(live):
            differences.append(f"{_DRIVEN[driver]}, and these episodes {_DRIVEN[live.driver]}")
        elif live.driver == then.driver == "assisted" and (then.ask_rule != live.ask_rule or not live.ask_rule):
            differences.append("with another ask rule")
        for name, words in (("policy", "model"), ("action_space", "action space"), ("max_steps", "step limit")):
            if getattr(then, name) and getattr(live, name) and getattr(then, name) != getattr(live, name):
                differences.append(f"with another {words}")
        differences += [
            one.then
            for one in compared(then, live)
            if one.key in ("motion", "teacher") or (one.cost == "help" and then.driver == live.driver == "assisted")
        ]
        if not differences:
            return ""
        span_would_help = self.calibration.span == "episode" and live.driver == "assisted" and then.driver != "assisted"
        other_mend = ", or with --span helped" if span_would_help else ""
        return (
            f"the reference was driven {'; '.join(differences)}. That alone can raise an alarm, so the false-alarm "
            f"bound does not hold. Calibrate on episodes that are driven as the live ones are{other_mend}."
        )

    def _same_opening(self, live: Conditions) -> bool:
        """With the helped span both statistics end before help can change the path, if only larger sets ask."""
        by_sets = bool(live.tau) and not live.steered and live.answers != "place" and not live.operator_error
        then = self.calibration.guarantee.conditions
        unhelped = then.driver != "assisted" and not then.proposals
        return self.calibration.span == "helped" and unhelped and live.driver == "assisted" and by_sets


_DRIVEN = {"policy": "by the policy alone", "teacher": "by the teacher", "assisted": "with help"}


@dataclass(frozen=True)
class DriftResult:
    """What a monitor found in recorded episodes."""

    alarm_at: int | None  # the episode's position from 0
    statistic: Statistic | None
    cause: str
    episodes: int
    counted: dict[str, int]  # for each statistic
    log10_peaks: dict[str, float]
    log10_limit: float
    false_alarm: float
    warnings: tuple[str, ...]
    guarantee: Guarantee | None = None  # what is left for such episodes after these
    alarm_episode: str | None = None  # the name of the one at `alarm_at`


def monitor(
    calibration: Calibration, rollouts: Rollouts, false_alarm: float = 0.01, seed: int = 0, *, alarmed: bool = False
) -> DriftResult:
    """Run a `DriftMonitor` over recorded episodes, in their order. `alarmed` says that one has raised its alarm."""
    return monitor_pieces(calibration, rollouts.pieces(), false_alarm, seed, alarmed)


def monitor_pieces(
    calibration: Calibration, pieces: Iterable[Rollouts], false_alarm: float, seed: int, alarmed: bool
) -> DriftResult:
    """Like `monitor`, for rollouts that come in pieces. It keeps only a few numbers for each episode."""
    watch, parts = DriftMonitor(calibration, false_alarm, seed), []
    names: list[EpisodeName] = []
    for rollouts in pieces:
        audited = np.zeros(len(rollouts), bool) if rollouts.audited is None else rollouts.audited
        parts.append((calibration.doubts(rollouts), watch.scores(rollouts), audited))
        names += rollouts.names
    all_doubts, scores, audited = map(np.concatenate, zip(*parts, strict=True))
    doubts, scored = all_doubts.tolist(), scores > -np.inf
    if rollouts.label_bias:  # answers exist only where the policy was unsure, so only audits will do
        scored &= audited
    reference = set(zip(calibration.sample.episodes, calibration.sample.doubts, strict=True))
    alarm_at, peaks = None, dict.fromkeys(map(str, watch.martingales), 0.0)
    for position, name in enumerate(names):
        if (name.episode, doubts[position]) in reference:
            continue
        watch.add("doubt", doubts[position], name)
        if scored[position]:
            watch.add("score", float(scores[position]), name)
        peaks = {key: max(peaks[key], martingale.log10) for key, martingale in watch.martingales.items()}
        if watch.alarm and alarm_at is None:
            alarm_at = position
    counted = {str(key): martingale.count for key, martingale in watch.martingales.items()}
    cautions = Cautions([Caution(text, "other_conditions")] if (text := watch.mismatch(rollouts.conditions)) else [])
    if skipped := len(names) - counted["doubt"]:
        cautions.add(
            f"{skipped} of {len(names)} episodes are not counted: they repeat a route, or it is in the calibration. "
            "The false-alarm bound needs one episode a route.",
            "repeated_routes",
        )
    scenes = [name.scene for name in names if name.scene]
    return DriftResult(
        alarm_at,
        watch.alarm,
        watch.cause,
        len(names),
        counted,
        peaks,
        watch.log10_limit,
        false_alarm,
        cautions.raised(),
        Gate(calibration).guarantee(
            rollouts.conditions.as_recorded(), True, scenes=scenes, alarm=bool(watch.alarm or alarmed)
        ),
        None if alarm_at is None else names[alarm_at].episode,
    )
