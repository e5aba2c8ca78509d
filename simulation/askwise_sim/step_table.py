"""A policy's steps in any world, with what it could tell on board and the concepts that only a simulator knows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from askwise.conformal.asking.gate import Gate
from askwise.errors import InputError
from askwise_policies import Candidate, Observation, Policy
from askwise_robot.step_cues import OwnCues, StepCues, named_numbers
from askwise_sim.live_episode import LiveEpisode
from askwise_sim.rollout import Driving, run_episodes
from askwise_sim.world import NONE_RIGHT, Episode, Trip, World

Labels = Callable[[Episode, Trip, Candidate], Mapping[str, float]]  # given the policy's top action


def step_rows(
    world: World,
    policy: Policy,
    gate: Gate | None = None,
    labels: Sequence[Labels] = (),
    cues: OwnCues | None = None,
    episodes: Sequence[Episode] | None = None,
    max_steps: int | None = None,
) -> Iterator[list[dict[str, Any]]]:
    """Yield each episode's rows, one for each step that has a teacher.

    With a `gate`, every second episode gets help.
    """
    episodes = world.episodes if episodes is None else episodes
    drivings = [Driving(max_steps=max_steps), *([Driving("assisted", gate, max_steps=max_steps)] if gate else [])]
    for place, driving in enumerate(drivings):
        table = _Table(driving.driver, labels, cues)
        for run in run_episodes(world, policy, driving, episodes[place :: len(drivings)], watch=table.add):
            yield table.episodes.pop(run.episode.id).rows


def _known(teacher: list[int]) -> bool:
    return bool(teacher) or teacher is NONE_RIGHT


class _Episode:
    def __init__(self, cues: StepCues) -> None:
        self.cues, self.rows, self.right = cues, list[dict[str, Any]](), list[list[int]]()


class _Table:
    def __init__(self, driver: str, labels: Sequence[Labels], cues: OwnCues | None) -> None:
        self._driver, self._labels, self._cues = driver, labels, cues
        self.episodes: dict[str, _Episode] = {}
        self._columns: list[str] = []

    def add(self, live: LiveEpisode, seen: Observation) -> None:
        episode, step, done = live.episode, live.machine.step, live.machine.steps
        assert step
        kept = self.episodes.setdefault(episode.id, _Episode(StepCues(episode.instruction, self._cues)))
        decision, kept.right[len(done) :] = step.decision, [live.teacher]
        cues = kept.cues.at(seen, decision.probabilities, decision.ask, [one.id for one in step.candidates])
        if not _known(live.teacher):
            return
        mistakes = [_known(right) and past.action not in right for past, right in zip(done, kept.right, strict=False)]
        row: dict[str, Any] = {"scene": episode.scene, "route": episode.route, "driver": self._driver}
        row |= {"asked": int(decision.ask), "wrong": "no" if decision.best in live.teacher else "yes"}
        metrics = live.trip.metrics()
        known = {"near_goal": metrics["success"], "strayed": any(mistakes), "just_erred": any(mistakes[-1:])}
        if "oracle_success" in metrics:
            known["passed_goal"] = metrics["oracle_success"] and not metrics["success"]
        for label in self._labels:
            known |= named_numbers(label, episode, live.trip, step.candidates[decision.best])
        if taken := [name for name in known if name in row or name in cues]:
            raise InputError(f"the label {taken[0]!r} has the name of another column. Rename it.")
        row |= {name: int(value) if value in (0, 1) else value for name, value in known.items()} | cues
        self._columns = self._columns or [*row]
        if odd := row.keys() ^ self._columns:
            raise InputError(f"episode {episode.id}: {min(odd)!r} is given at some steps only. Give it at all.")
        kept.rows.append(row)
