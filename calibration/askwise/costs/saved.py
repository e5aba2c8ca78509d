"""The threshold file."""

from typing import Literal

from pydantic import PositiveInt, model_validator

from askwise.costs.cases import Meaning
from askwise.costs.curve import Choice, Curve, Rule, Stability
from askwise.costs.figures import Figures
from askwise.costs.model import Costs
from askwise.costs.reliability import Bin
from askwise.io.files import Record, SavedFile

LEFT_OUT = (
    "Every false positive has one cost and every false negative another, and right decisions are free. The model "
    "leaves out costs that differ between cases, limits on capacity, fatigue from false alarms, and any harm that "
    "no number stands for."
)
CARRY_OVER = "The two error rates are assumed to carry over to deployment, also where the prevalence differs."
NO_RETUNING = "Retuning the threshold, the costs or the score after seeing the test figures voids them."
OPEN_LOOP = (
    "Steps are judged as they were recorded. An answer changes the steps that follow, and an ask at a wrong step "
    "counts as free, so measure success and asks in closed loop."
)


class Split(Record):
    """How the test cases were kept apart from those that chose the threshold."""

    kind: Literal["none", "file", "random", "group", "time"]
    source: str
    test_source: str | None = None
    test_share: float | None = None
    first_test_time: float | None = None  # in the column's unit; seconds since 1970 for dates
    seed: int  # of the split and the bootstrap


class Alternative(Record):
    """Another rule, on the same cases as the chosen one."""

    name: str
    threshold: float | None  # None for "always", "never" and rules that are no threshold
    validation: Figures
    test: Figures | None


class CostThreshold(SavedFile):
    """A selected threshold with its figures, as `fit_threshold` returns it and a file stores it.

    A file whose threshold does not follow from its curve and costs is refused.

    Attributes:
        format: Names the kind of file.
        version: The version of that format.
        rule: "threshold", "always" or "never".
        threshold: The score from which a case is decided positive. It is None for "always" and "never".
        meaning: What the scores and the classes stand for.
        costs: The costs and the prevalence that it was selected for.
        population: The number of cases that the costs are scaled to.
        split: How the test cases were held out.
        validation: Its figures on the cases that chose it, which are optimistic.
        test: Its figures on the test cases, if there were any.
        stable: The cost ratios and the prevalences over which it stays best.
        compared: The figures of other rules on the same cases.
        assumptions: What the figures assume, in words.
        warnings: What weakens the result, in words.
        reliability: The bins of the reliability diagram, if the scores look like probabilities.
        curve: The thresholds that are best under some costs. `reselect` chooses among them.
    """

    format: str = "askwise.threshold"
    version: int = 1
    rule: Rule
    threshold: float | None
    meaning: Meaning
    costs: Costs
    population: PositiveInt | None = None
    split: Split
    validation: Figures
    test: Figures | None
    stable: Stability
    compared: tuple[Alternative, ...] = ()
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    reliability: tuple[Bin, ...] = ()
    curve: Curve

    @model_validator(mode="after")
    def _threshold_follows_from_curve(self) -> "CostThreshold":
        choice = self.choice
        threshold = choice.threshold if choice.rule == "threshold" else None
        stated = (self.rule, self.threshold, self.meaning.direction, self.validation.cost_per_case)
        if stated != (choice.rule, threshold, choice.direction, choice.cost_per_case):
            raise ValueError(
                "its threshold and figures do not follow from its curve and costs. It was edited; make it again "
                "with askwise threshold"
            )
        return self

    @property
    def choice(self) -> Choice:
        """The saved threshold, in the form that decides scores."""
        return self.curve.select(self.costs)

    def reselect(self, cost_fp: float, cost_fn: float, prevalence: float | None = None) -> Choice:
        """The best threshold for another `cost_fp`, `cost_fn` and `prevalence`. The test figures do not apply to it."""
        return self.curve.select(Costs.of(cost_fp, cost_fn, prevalence))
