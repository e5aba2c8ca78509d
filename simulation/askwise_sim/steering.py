"""Episodes one after another, each under the rule that the outcomes before it led to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from askwise.conditions import Conditions
from askwise.monitoring.steering.controller import Steering
from askwise_policies import Policy
from askwise_robot.trip.codes import Outcome
from askwise_sim.rollout import Driving, Run, run_episodes
from askwise_sim.world import Episode, World


def run_steered(
    world: World,
    policy: Policy,
    steering: Steering,
    driving: Driving | None = None,
    episodes: Sequence[Episode] | None = None,
) -> Iterator[Run]:
    """Run episodes one after another, while steering moves the ask rule towards its target.

    Each verdict that steering wants is true, and comes at once.

    Args:
        world: Where they take place.
        policy: What scores the candidates.
        steering: Chooses each episode's gate, and is told how it ended.
        driving: Gives the operator and the limits. Steering's gate replaces its own.
        episodes: By default, all of the world's.
    """
    driving = driving or Driving()
    for number, episode in enumerate(world.episodes if episodes is None else episodes, steering.status().trips):
        trip = f"{number} {episode.id}"
        (run,) = run_episodes(world, policy, replace(driving, driver="assisted", gate=steering.begin(trip)), [episode])
        if steering.end(trip, run.asks, failed=run.outcome not in (Outcome.STOPPED, Outcome.WORLD_ENDED)):
            steering.verdict(trip, bool(run.metrics["arrived"]))
            run = replace(run, verdicts=1)
        yield run


def steered_conditions(world: World, policy: Policy, driving: Driving) -> Conditions:
    """The conditions of steered episodes. They name no ask rule, because no single rule drove them all."""
    return driving.conditions(world, policy).model_copy(update={"steered": True, "ask_rule": None, "tau": None})
