"""The episode core, connected to a simulated world and a simulated operator."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args

from askwise.distribution import as_row
from askwise.errors import InputError
from askwise_policies import Observation, Policy
from askwise_robot.episode import RETRIES, STUCK_ASKS, MotionEnd, Navigation, Outcome, Phase, own_choices
from askwise_robot.pointing.ways import Unreachable, Way
from askwise_sim.oracle import Oracle
from askwise_sim.world import Episode, Trip, World

_ENDS = get_args(MotionEnd)


def recovery(world: World, helped: bool) -> dict[str, Any]:
    """`Navigation`'s keywords for a blocked way: the navigator's defaults, where the robot's own control drives."""
    if world.conditions().motion != "robot":
        return {}
    return {"retries": RETRIES, "stuck_asks": STUCK_ASKS if helped else 0}


class Walk:
    """An episode under way. Without its `trip`, a forked `navigation` is caught up with by repeating its actions."""

    def __init__(
        self, world: World, episode: Episode, navigation: Navigation, oracle: Oracle, trip: Trip | None = None
    ) -> None:
        self.episode, self.navigation, self._oracle = episode, navigation, oracle
        self.trip, self._needs_stop = trip or world.start(episode), world.success_needs_stop
        for step in () if trip else navigation.steps:
            assert step.action is not None
            self.trip.execute(step.chosen, step.action)
        self.teacher: list[int] = []  # of the step in hand

    def answer(self) -> Way | int | None:
        """What the operator would say to the step in hand: a place, an action, or None to abort."""
        assert self.navigation.current
        decision, number = self.navigation.current.decision, len(self.navigation.steps)
        with suppress(Unreachable):  # as the robot would refuse that place, the operator picks an action
            if (way := self._oracle.place(self.episode.id, number, self.trip)) and self.navigation.first_leg(way):
                return way
        return self._oracle.answer(self.episode.id, number, self.teacher, decision.probabilities, decision.valid)

    def say(self, answer: Way | int | None) -> None:
        assert self.navigation.current
        if isinstance(answer, Way):
            self.navigation.point(self.navigation.current.request_id, answer)
        else:
            self.navigation.answer(self.navigation.current.request_id, answer)

    def act(self) -> None:
        """Get the step in hand answered if it asks, and carry it out."""
        navigation, step = self.navigation, self.navigation.current
        assert step
        if navigation.phase is Phase.ASKING:
            self.say(self.answer())
        if step.action is not None:
            how = self.trip.stop_here() if step.chosen.stop else self.trip.execute(step.chosen, step.action)
            navigation.moved(how if isinstance(how, str) and how in _ENDS else "arrived")

    def metrics(self) -> dict[str, float]:
        """`success` is by the rule of the world's benchmark. `arrived` is what a guarantee counts: it needs STOP."""
        outcome, metrics = self.navigation.outcome, self.trip.metrics()
        finished = outcome in (Outcome.STOPPED, Outcome.WORLD_ENDED)
        if outcome in (Outcome.ABORTED, Outcome.MOTION_FAILED) or (self._needs_stop and not finished):
            metrics = metrics | {"success": 0.0, "spl": 0.0}
        return metrics | {"arrived": float(finished and metrics["success"])}


def decide_together(walks: Sequence[Walk], policy: Policy, gated: bool) -> list[Observation]:
    """Observe, infer and decide the next step of each walk, as one batch."""
    observations = [walk.trip.observe() for walk in walks]
    inferences = policy.infer_batch([walk.navigation.policy_state for walk in walks], observations)
    choices: list[Any] = [None] * len(walks)
    with suppress(InputError):  # each episode then names its own fault
        inferences = [one._replace(logits=as_row(one.logits)) for one in inferences]
        choices = choices if gated else own_choices([one.logits for one in inferences])
    for walk, seen, inference, own in zip(walks, observations, inferences, choices, strict=True):
        try:
            walk.teacher = walk.trip.teacher(walk.navigation.decide(seen, inference, own).candidates)
        except InputError as error:
            raise InputError(f"episode {walk.episode.id}, step {len(walk.navigation.steps)}: {error}") from None
    return observations
