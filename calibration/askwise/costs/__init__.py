"""Turning any score into the decision that costs least."""

from askwise.costs.asking import rollout_cases, with_cost_rule
from askwise.costs.cases import Cases
from askwise.costs.curve import Choice, select_threshold
from askwise.costs.figures import compare_counts
from askwise.costs.fitting import fit_threshold
from askwise.costs.reading import read_cases
from askwise.costs.saved import CostThreshold

__all__ = [
    "Cases",
    "Choice",
    "CostThreshold",
    "compare_counts",
    "fit_threshold",
    "read_cases",
    "rollout_cases",
    "select_threshold",
    "with_cost_rule",
]
