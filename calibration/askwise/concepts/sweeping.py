"""Error against complexity, over the number of experts and the form.

A quarter of the rows, or of the groups, is held out. The suggestion is the fewest experts whose error is within one
standard error of the lowest, or within 1% of the error of a constant answer.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from askwise.concepts.data import ConceptData
from askwise.concepts.description import Form
from askwise.concepts.expressions import check_operators
from askwise.concepts.fitting import fit_concepts
from askwise.concepts.model import ConceptModel
from askwise.errors import AskwiseWarning, InputError
from askwise.io.report import BLUE, GREEN, GREY, ORANGE, Report

_NEGLIGIBLE = 0.01  # of the error of always giving one answer


@dataclass(frozen=True)
class Trial:
    """One model of a sweep, with its error on the held-out rows."""

    form: Form
    asked: int  # the number of experts that was asked for
    model: ConceptModel
    error: float  # on the held-out rows
    standard_error: float

    @property
    def experts(self) -> int:
        """The number of experts that the model has. Those that got no data were dropped."""
        return len(self.model.description.experts)

    def figures(self) -> dict[str, Any]:
        """Its row in a table of results."""
        named = {"form": self.form, "asked": self.asked, "experts": self.experts, "complexity": self.model.complexity}
        return named | {"error": self.error, "standard_error": self.standard_error}


@dataclass(frozen=True)
class Sweep:
    """The models that were tried. An error within `tolerance` of the lowest counts as equally good."""

    trials: list[Trial]
    tolerance: float
    measure: str

    @property
    def suggested(self) -> Trial:
        """Among the equally good trials, the one with the fewest experts, and then the least complex."""
        limit = min(trial.error for trial in self.trials) + self.tolerance
        good = (trial for trial in self.trials if trial.error <= limit)
        return min(good, key=lambda trial: (trial.experts, trial.model.complexity))

    @property
    def advice(self) -> str:
        """The suggestion in words."""
        return (
            f"Suggested: M = {self.suggested.experts}, {self.suggested.form}. No model with fewer experts comes within "
            f"{self.tolerance:.3g} of the lowest error. It was picked on the held-out rows, so test it on others."
        )

    def report(self) -> Report:
        """A page that plots error against complexity, and lists the suggested model's formulas."""
        page, best = Report("Concept experts: error against complexity"), self.suggested
        page.paragraph(self.advice)
        with page.figure("Each point is labelled with its number of experts. Bars are one standard error.") as figure:
            axes = figure.subplots()
            for form, colour, marker in (("linear", BLUE, "o"), ("symbolic", ORANGE, "s")):
                if own := [trial for trial in self.trials if trial.form == form and math.isfinite(trial.error)]:
                    points = [(trial.model.complexity, trial.error) for trial in own]
                    bars = [trial.standard_error for trial in own]
                    axes.errorbar(
                        [x for x, _ in points], [y for _, y in points], bars, fmt=marker, color=colour, label=form
                    )
                    for trial, point in zip(own, points, strict=True):
                        axes.annotate(str(trial.experts), point, (8, 6), textcoords="offset points", color=GREY)
            axes.plot(best.model.complexity, best.error, "o", ms=15, mfc="none", color=GREEN, label="suggested")
            axes.set(xlabel="complexity (nodes)", ylabel=f"held-out {self.measure}")
            axes.legend()
        page.table([key.replace("_", " ") for key in best.figures()], ([*t.figures().values()] for t in self.trials))
        page.heading("The suggested model")
        known = best.model.description
        for number, expert in enumerate(known.experts):
            for output, expression in zip(known.outputs, expert.expressions, strict=True):
                page.paragraph(f"Expert {number} ({expert.share:.0%} of the rows): {output} = {expression}")
        return page


def _standard_error(misses: np.ndarray, groups: np.ndarray | None) -> float:
    """The standard error of the mean, with the rows of one group taken as dependent."""
    if not np.isfinite(misses).all():
        return 0.0
    members = np.arange(len(misses)) if groups is None else np.unique(groups, return_inverse=True)[1]
    return float(np.linalg.norm(np.bincount(members, misses - misses.mean())) / len(misses))


def sweep_concepts(
    data: ConceptData,
    experts: Sequence[int] = (1, 2, 3, 4),
    forms: Sequence[Form] = ("linear", "symbolic"),
    operators: Sequence[str] | None = None,
    *,
    held_out: float = 0.25,
    seed: int = 0,
    progress: Callable[[list[Any]], Iterable[Any]] = iter,
    **settings: Any,
) -> Sweep:
    """Fit a model for each number of experts and each form, and suggest the simplest of the good ones.

    Args:
        data: The cases. Each model is fitted on one part, and judged on the rest.
        experts: The numbers of experts to try.
        forms: The forms to try.
        operators: Those that symbolic formulas may use.
        held_out: The share of the rows, or of the groups, that judges the models.
        seed: Seeds the split and the fits.
        progress: Wraps the list of trials, as `tqdm` does.
        **settings: Further arguments of `fit_concepts`.
    """
    if not experts or not forms or min(experts) < 1 or not set(forms) <= {"linear", "symbolic"}:
        raise InputError("give numbers of experts from 1, and the form linear, symbolic or both.")
    if operators is not None and check_operators(operators) and "symbolic" not in forms:
        raise InputError("operators are for the symbolic form. Add that form, or leave them out.")
    train, held = data.split(held_out, seed)
    trials = []
    for form, count in progress([(form, count) for form in dict.fromkeys(forms) for count in sorted(set(experts))]):
        with warnings.catch_warnings():  # a trial's own figures show idle experts and invalid results
            warnings.simplefilter("ignore", AskwiseWarning)
            model = fit_concepts(train, count, form, operators if form == "symbolic" else None, seed=seed, **settings)
        misses = model.misses(held)
        trials.append(Trial(form, count, model, float(misses.mean()), _standard_error(misses, held.groups)))
    if data.classes:
        one_answer = 1 - np.bincount(held.target.astype(int)).max() / len(held)
    else:
        one_answer = np.abs(held.target - np.median(held.target)).mean()
    tolerance = max(min(trials, key=lambda trial: trial.error).standard_error, _NEGLIGIBLE * float(one_answer))
    return Sweep(trials, tolerance, "share misclassified" if data.classes else "mean absolute error")
