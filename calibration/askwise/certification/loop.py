"""Certifying a user's own evaluation loop, in their own simulator."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from askwise.certification.loop_plays import LoopRoute, Order, Play, Player
from askwise.certification.loop_trees import LoopTrees
from askwise.certification.play_log import PlayLog, open_play_log
from askwise.certification.procedure import Bench, Certification, certify_on
from askwise.certification.selection import FAMILIES, Family, Outcomes
from askwise.certification.units import CertifiedUnit
from askwise.conditions import Conditions
from askwise.conformal.asking.gate import Gate
from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise.rollouts.data import Rollouts
from askwise.rollouts.records import from_records

R = TypeVar("R")


def _on_standard_error(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def certify_loop(
    run: Callable[..., Any],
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
    pool: Any = None,
    batch_size: int | None = None,
    checkpoint: PathLike | None = None,
    seed: int = 0,
    say: Callable[[str], None] = _on_standard_error,
) -> Certification:
    """Certify a rate of success in your own evaluation loop, and find the rule that asks least at that rate.

    At every step your loop calls `episode.decide`. It takes the operator's answer if the decision asks, and otherwise
    the decision's `best`. It then calls `episode.executed(action, helped, teacher=...)`. The sets are calibrated last,
    so nothing that the loop does may depend on a decision's `actions`.

    Args:
        run: Your loop. `run(episode, route)` plays one route from its start, and returns whether it arrived. Each route
            is played many times.
        routes: Whatever your loop knows its routes by. They must be independent, unless `route_of` is given.
        success: The share of episodes that must arrive, with help.
        delta: The chance that the certificate is wrong.
        alpha: The share of episodes that the prediction sets may leave uncovered.
        families: The kinds of ask rule to try.
        route_of: Names each one's path, where several share a path, as R2R's instructions do.
        scene_of: Names each one's building.
        unit: "episode" certifies new routes in these buildings. "scene" certifies the mean over new buildings, and
            needs `scene_of`.
        conditions: Saved with the result. Give at least `policy` and `max_steps`.
        pool: A `concurrent.futures` executor or a `multiprocessing` pool, which then calls `run`.
        batch_size: If it is given, `run(episodes, routes)` gets two lists of up to this many, and returns a list.
        checkpoint: A file that keeps every play as it ends. A later call with the same `conditions` and `routes`
            repeats none of them. It needs `conditions.policy`, a name that must change whenever the plays would.
        seed: Seeds the split and the fitting.
        say: Called with a line of text at each stage.
    """
    if unit == "scene" and not scene_of:
        raise InputError("unit='scene' needs scene_of, which names each route's building.")
    episodes = []
    for number, route in enumerate(routes):
        name = str(route_of(route)) if route_of else _name(route, number)
        episodes.append(LoopRoute(str(number), str(scene_of(route)) if scene_of else "", name, route))
    known = Conditions(world="user's", success="reported") | (conditions or Conditions())
    listed = [(one.scene, one.route, _name(one.given, int(one.id))) for one in episodes] if checkpoint else []
    with open_play_log(checkpoint, known, routes=listed) as log:
        bench = _LoopBench(episodes, log, Player(run, log, known.max_steps, batch_size, pool, say), known)
        result = certify_on(bench, success, delta, alpha, families, unit, "betting", False, None, seed, say)
    say(result.describe_plays())
    if made := result.calibration:
        say(made.guarantee.statement)
    else:
        say(f"Nothing can be certified at {success:g}. The routes prove only {result.verdict.success_lower_bound:.3f}.")
    return result


def _name(route: object, number: int) -> str:
    """The same for equal routes, so that one that is listed twice counts once."""
    if isinstance(route, str | int | np.integer):
        return str(route)
    text = repr(route)
    return f"route {number}" if " at 0x" in text else hashlib.sha256(text.encode()).hexdigest()[:16]


class _LoopBench(Bench[LoopRoute]):
    def __init__(self, episodes: list[LoopRoute], log: PlayLog, player: Player, conditions: Conditions) -> None:
        super().__init__(episodes, log)
        self._player, self._conditions = player, conditions

    def trees(self, episodes: Sequence[LoopRoute]) -> LoopTrees:
        return LoopTrees(episodes, self._player)

    def hinders_fitting(self) -> str:
        return "" if self._player.informed else "the loop does not give decide stop, position and ends"

    def _play(self, gate: Gate, episodes: Sequence[LoopRoute]) -> list[Play]:
        rule = gate.driving_rule()
        return self._player.play([Order(route, rule) for route in episodes])

    def outcomes(self, gate: Gate, episodes: Sequence[LoopRoute]) -> Outcomes:
        return Outcomes(*np.array([(play.arrived, play.asks) for play in self._play(gate, episodes)], float).T)

    def rollouts(self, gate: Gate, episodes: Sequence[LoopRoute]) -> Rollouts:
        conditions, records = (self._conditions | gate.conditions()).as_recorded().known(), []
        for route, play in zip(episodes, self._play(gate, episodes), strict=True):
            names = {"episode": route.id, "scene": route.scene or None, "route": route.route}
            records.append((f"routes[{route.id}]", names | {"conditions": conditions, "steps": play.records}))
        return from_records(records, "certify_loop")
