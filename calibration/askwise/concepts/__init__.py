"""Mixtures of concept bottleneck experts: named concepts, an opaque selector and a few readable formulas.

A saved model runs on ONNX Runtime alone. Fitting needs the `concepts` extra, so those names load on first use.
"""

from typing import TYPE_CHECKING, Any

from askwise.concepts.data import ConceptData, read_concept_data
from askwise.concepts.model import ConceptModel, Predictions
from askwise.errors import import_extra

if TYPE_CHECKING:
    from askwise.concepts.fitting import adapt_concepts, fit_concepts
    from askwise.concepts.sweeping import sweep_concepts

_HOMES = {"adapt_concepts": "fitting", "fit_concepts": "fitting", "sweep_concepts": "sweeping"}
__all__ = [
    "ConceptData", "ConceptModel", "Predictions", "adapt_concepts", "fit_concepts", "read_concept_data",
    "sweep_concepts",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_extra(f"{__name__}.{_HOMES[name]}", "concepts"), name)
