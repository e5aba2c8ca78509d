"""The calibration file."""

from pydantic import Field, PositiveInt, model_validator

from askwise.conformal.asking.rules import AskRule
from askwise.conformal.certificate import Certificate
from askwise.conformal.guarantee import Guarantee, Unit
from askwise.conformal.scores import Scorer
from askwise.io.files import Record, SavedFile, Unbounded


class Sample(Record):
    """The episodes behind the threshold, as parallel lists. They are also the reference for drift."""

    episodes: tuple[str, ...]
    scenes: tuple[str | None, ...]
    routes: tuple[str | None, ...]
    scores: tuple[Unbounded, ...]
    doubts: tuple[float, ...]  # from `episode_doubts`

    @model_validator(mode="after")
    def _check_lengths(self) -> "Sample":
        if len({len(column) for _, column in self}) != 1:
            raise ValueError("its lists must have one length")
        return self


class SweepPoint(Record):
    """The thresholds that another alpha would have given, for the report's curves."""

    alpha: float = Field(gt=0, lt=1)
    episode: Unbounded
    pooled: Unbounded  # of the baseline: the same score, no weight, steps pooled


class Calibration(SavedFile):
    format: str = "askwise.calibration"
    version: int = 1
    alpha: float = Field(gt=0, lt=1)
    threshold: Unbounded
    rank: PositiveInt
    unit: Unit
    delta: float | None = Field(default=None, gt=0, lt=1)  # the chance that this very calibration falls short
    ask_rule: AskRule
    guarantee: Guarantee
    certificate: Certificate | None = None
    warnings: tuple[str, ...] = ()
    method: Scorer
    sweep: tuple[SweepPoint, ...]
    fitting_routes: tuple[str, ...] = ()  # spent on the learned weight or the ask rule, so no fair test either
    sample: Sample  # last, as it is by far the longest
