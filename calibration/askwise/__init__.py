"""Conformal act-or-ask decisions for navigation policies.

Names load on first use, so importing the package costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from askwise.conformal.calibration import Calibration as Calibration
    from askwise.conformal.evaluation import evaluate as evaluate
    from askwise.conformal.fitting import calibrate as calibrate
    from askwise.conformal.gate import Decision as Decision
    from askwise.conformal.gate import Gate as Gate
    from askwise.errors import AskwiseWarning as AskwiseWarning
    from askwise.errors import InputError as InputError
    from askwise.rollouts.conditions import Conditions as Conditions
    from askwise.rollouts.data import Rollouts as Rollouts
    from askwise.rollouts.reading import read_rollouts as read_rollouts
    from askwise.rollouts.writing import RolloutWriter as RolloutWriter

_HOMES = {
    "AskwiseWarning": "errors",
    "Calibration": "conformal.calibration",
    "Conditions": "rollouts.conditions",
    "Decision": "conformal.gate",
    "Gate": "conformal.gate",
    "InputError": "errors",
    "RolloutWriter": "rollouts.writing",
    "Rollouts": "rollouts.data",
    "calibrate": "conformal.fitting",
    "evaluate": "conformal.evaluation",
    "read_rollouts": "rollouts.reading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
