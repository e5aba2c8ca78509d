"""The demo policy in five houses, killing its own process at the third batch of four episodes."""

import os
import signal

from askwise_policies import DEMO_BUNDLE, load_policy
from askwise_sim import WorldSpec


def load_mortal(folder, deaths):
    spec, policy = WorldSpec(houses=5), load_policy(DEMO_BUNDLE)
    fatal, reset = spec.open().episodes[8].instruction, policy.reset_batch

    def reset_batch(instructions):
        if instructions[0] == fatal and len(list(folder.glob("death-*"))) < deaths:
            (folder / f"death-{os.getpid()}").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return reset(instructions)

    policy.reset_batch = reset_batch
    return spec, policy
