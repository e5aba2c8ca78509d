"""What runs beside a policy: the rollout writer and the policy server. It needs Python 3.8 and NumPy alone.

The `askwise` and `askwise_policies` packages offer these same objects under the same names.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, List

from askwise_client.errors import AskwiseWarning, InputError

if TYPE_CHECKING:
    from askwise_client.observation import STOP, Candidate, Observation, Pose, View
    from askwise_client.policy import Inference, Policy
    from askwise_client.proposals import Pixel, Proposals, Voting
    from askwise_client.server import PolicyServer
    from askwise_client.writer import RolloutWriter

__all__ = [
    "STOP", "AskwiseWarning", "Candidate", "Inference", "InputError", "Observation", "Pixel", "Policy", "PolicyServer",
    "Pose", "Proposals", "RolloutWriter", "View", "Voting",
]  # fmt: skip

# These are imported at their first use. All of Askwise imports the errors, and `askwise --help` must not load NumPy.
_MODULES = {
    "observation": ("STOP", "Candidate", "Observation", "Pose", "View"),
    "policy": ("Inference", "Policy"),
    "proposals": ("Pixel", "Proposals", "Voting"),
    "server": ("PolicyServer",),
    "writer": ("RolloutWriter",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> List[str]:
    return list(__all__)
