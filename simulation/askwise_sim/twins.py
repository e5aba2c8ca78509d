"""The same episodes with one model on two devices."""

from askwise.conformal.asking.gate import Gate
from askwise_policies import Policy
from askwise_policies.bundles.devices import Changes, differ, logit_difference
from askwise_sim.rollout import Driving, run_episodes
from askwise_sim.world import World


def changed_decisions(world: World, reference: Policy, other: Policy, gate: Gate) -> Changes:
    """Count the decisions that differ between two devices. Episodes run one at a time, as on a robot.

    An episode is compared until the two devices take different actions in it.
    """
    driving, decisions, changed, largest = Driving("assisted", gate), 0, 0, 0.0
    runs = (run_episodes(world, policy, driving, batch_size=1) for policy in (reference, other))
    for ours, theirs in zip(*runs, strict=True):
        for one, twin in zip(ours.steps, theirs.steps, strict=False):
            decisions, changed = decisions + 1, changed + differ(one.decision, twin.decision)
            largest = max(largest, logit_difference(one.logits, twin.logits))
            if one.action != twin.action:
                break
    return Changes(decisions, changed, largest)
