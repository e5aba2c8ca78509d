"""Certifying a user's own evaluation loop, in their own simulator."""

import hashlib
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from askwise.certification.loop_trees import LoopEpisode, LoopTrees, Played
from askwise.certification.procedure import Bench, Certification, certify_on
from askwise.certification.selection import FAMILIES, Family, Outcomes
from askwise.certification.units import CertifiedUnit
from askwise.conditions import Conditions
from askwise.conformal.asking.gate import Gate, GateEpisode
from askwise.errors import InputError, warn
from askwise.rollouts.data import Rollouts
from askwise.rollouts.records import from_records

R = TypeVar("R")
_QUIET = 10.0  # seconds, after which it says how far it is


def _on_standard_error(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def certify_loop(
    run: Callable[[GateEpisode, R], Any],
    routes: Iterable[R],
    success: float = 0.9,
    delta: float = 0.05,
    *,
    alpha: float = 0.1,
    families: Sequence[Family] = FAMILIES,
    route_of: Callable[[R], object] | None = None,
    scene_of: Callable[[R], object] | None = None,
    unit: CertifiedUnit = "episode",
    conditions: Conditions | None = None,
    seed: int = 0,
    say: Callable[[str], None] = _on_standard_error,
) -> Certification:
    """Find the least-asking rule with which `run` arrives at the rate `success`, with confidence 1 - `delta`.

    `run(episode, route)` plays one of `routes` from its start, and returns whether it arrived. At every step it calls
    `episode.decide`, takes the operator's answer if that asks and its `best` if not, and then calls
    `episode.executed(action, helped, teacher=...)`. Each route is played many times. The sets are calibrated last, so
    nothing that `run` does may depend on a decision's `actions`.

    `routes` must be independent. Where several share a path, as R2R's instructions do, `route_of` names it. `scene_of`
    names the building, which `unit="scene"` needs. `conditions` are saved with the result: give at least the `policy`
    and `max_steps`. `say` is told of the progress. The other arguments are those of `askwise_sim.certify`.
    """
    if unit == "scene" and not scene_of:
        raise InputError("unit='scene' needs scene_of, which names each route's building.")
    episodes = []
    for number, route in enumerate(routes):
        name = str(route_of(route)) if route_of else _name(route, number)
        episodes.append(Played(str(number), str(scene_of(route)) if scene_of else "", name, route))
    known = Conditions(world="user's", success="reported") | (conditions or Conditions())
    bench = _LoopBench(run, episodes, known, say)
    result = certify_on(bench, success, delta, alpha, families, unit, "betting", False, None, seed, say)
    if made := result.calibration:
        say(f"Certified after {bench.played} episodes. {made.guarantee.statement}")
    else:
        say(f"Nothing can be certified at {success:g}. The routes prove only {result.verdict.success_lower_bound:.3f}.")
    return result


def _name(route: object, number: int) -> str:
    """The same for equal routes, so that one that is listed twice counts once."""
    if isinstance(route, str | int | np.integer):
        return str(route)
    text = repr(route)
    return f"route {number}" if " at 0x" in text else hashlib.sha256(text.encode()).hexdigest()[:16]


class _LoopBench(Bench[Played]):
    def __init__(
        self, run: Callable[..., Any], episodes: list[Played], conditions: Conditions, say: Callable[[str], None]
    ) -> None:
        self.episodes, self._run, self._conditions, self._say = episodes, run, conditions, say
        self.played, self._said, self._informed, self._warned = 0, time.monotonic(), True, False

    def _play(self, episode: LoopEpisode, played: Played) -> bool:
        try:
            arrived = self._run(episode, played.given)
            episode.check_finished(self._conditions.max_steps)
            arrived = arrived.item() if hasattr(arrived, "item") else arrived
            if arrived not in (False, True):
                raise InputError(f"run must return whether the episode arrived, as True or False, not {arrived!r:.60}.")
        except InputError as error:
            raise InputError(f"routes[{played.id}], step {len(episode.history)}: {error}") from None
        if not self._warned and (step := episode.first_disobeyed()) is not None:
            self._warned = True
            warn(
                f"at step {step} of routes[{played.id}], the loop neither took the best action unasked nor was helped "
                "when asked. The certificate holds only for a robot that does the same without the teacher.",
                "loop_disobeys",
            )
        self.played, self._informed = self.played + 1, self._informed and episode.informed
        if time.monotonic() > self._said + _QUIET:
            self._said = time.monotonic()
            self._say(f"  {self.played} episodes played")
        return bool(arrived)

    def trees(self, episodes: Sequence[Played]) -> LoopTrees:
        return LoopTrees(episodes, self._play)

    def hinders_fitting(self) -> str:
        return "" if self._informed else "the loop does not give decide stop, position and ends"

    def _play_all(self, gate: Gate, episodes: Sequence[Played]) -> Iterable[tuple[LoopEpisode, bool]]:
        for played in episodes:
            episode = LoopEpisode(gate)
            yield episode, self._play(episode, played)

    def outcomes(self, gate: Gate, episodes: Sequence[Played]) -> Outcomes:
        rows = [(arrived, episode.asks) for episode, arrived in self._play_all(gate, episodes)]
        return Outcomes(*np.array(rows, float).T)

    def rollouts(self, gate: Gate, episodes: Sequence[Played]) -> Rollouts:
        conditions, records = (self._conditions | gate.conditions()).as_recorded().known(), []
        for played, (episode, _) in zip(episodes, self._play_all(gate, episodes), strict=True):
            names = {"episode": played.id, "scene": played.scene or None, "route": played.route}
            records.append((f"routes[{played.id}]", names | {"conditions": conditions, "steps": episode.records}))
        return from_records(records, "certify_loop")
