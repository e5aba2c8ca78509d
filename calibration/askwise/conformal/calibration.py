"""The calibration file."""

import math
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt, model_validator
from pydantic_core import to_json

from askwise.conditions import Conditions
from askwise.conformal.asking.rules import AskRule
from askwise.conformal.certificate import Certificate, Rung
from askwise.conformal.claims import Level, state_certificate, state_guarantee
from askwise.conformal.evidence import Evidence
from askwise.conformal.guarantee import Guarantee, Unit, no_guarantee
from askwise.conformal.scores import Scorer, episode_doubts, opening_doubts
from askwise.conformal.upgrades import VERSION, upgraded
from askwise.io.files import PathLike, Record, SavedFile, Unbounded, atomic_write, check_format, validate
from askwise.rollouts.data import Rollouts, Span
from askwise.rollouts.names import Names

_AT_ONCE = 10_000


class Sample(Record):
    """The episodes behind the threshold, as parallel lists. They are also the reference for drift."""

    episodes: tuple[str, ...]
    scenes: tuple[str | None, ...]
    routes: tuple[str | None, ...]
    scores: tuple[Unbounded, ...]
    doubts: tuple[float, ...]  # the geometric mean, over an episode's steps, of 1 - max p + 0.001

    @property
    def names(self) -> Names:
        """Each episode's name, scene and route."""
        return Names(self.episodes, self.scenes, self.routes)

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
    """A conformal threshold with its ask rule and its guarantee, as `calibrate` returns it and a file stores it.

    In the file, null stands for an infinite score.

    Attributes:
        format: Names the kind of file.
        version: The version of that format.
        alpha: The share of episodes that may go uncovered.
        threshold: The highest score that is in a prediction set.
        rank: The threshold's position among the sorted scores, from 1.
        unit: What was counted as independent: "episode", "route", "scene" or "step".
        span: Which steps are covered. "helped" means those up to and including the policy's first wrong one.
        delta: The chance that this very calibration falls short, if it was made with one.
        ask_rule: When the robot asks.
        guarantee: The guarantee as it was made. `Gate.guarantee` works out the current one.
        certificate: The certified rate of success, if `certify` made this calibration.
        ladder: The rules that steering moves between, most cautious first. They come from `certify`.
        evidence: What its episodes show about the guarantee's assumptions.
        warnings: The warnings that were given when it was made.
        method: How a step is scored: the score, the weight, and a learned weight's network.
        sweep: The thresholds that other alphas would have given.
        fitting_routes: The routes that were spent on the weight or the ask rule, and so are no fair test.
        sample: The episodes that set the threshold.
    """

    newest: ClassVar[int] = VERSION
    format: str = "askwise.calibration"
    version: int = VERSION
    alpha: float = Field(gt=0, lt=1)
    threshold: Unbounded
    rank: PositiveInt
    unit: Unit
    span: Span = "episode"
    delta: float | None = Field(default=None, gt=0, lt=1)
    ask_rule: AskRule
    guarantee: Guarantee
    certificate: Certificate | None = None
    ladder: tuple[Rung, ...] = ()
    evidence: Evidence
    warnings: tuple[str, ...] = ()
    method: Scorer
    sweep: tuple[SweepPoint, ...]
    fitting_routes: tuple[str, ...] = ()
    sample: Sample

    @classmethod
    def parse(cls, content: Any, source: PathLike) -> "Calibration":
        """Build it from the JSON `content` of a file of any version. `source` names the file in errors."""
        check_format(content, cls.model_fields["format"].default, cls.newest, source)
        read = validate(cls, upgraded(content), source)
        if content["version"] == cls.newest or read.guarantee.kind == "none":
            return read
        level = read.level()
        stated = state_guarantee(level, math.isfinite(read.threshold), read.guarantee.conditions, read.evidence)
        if read.certificate:
            stated = state_certificate(read.certificate, stated, level)
        return read.model_copy(update={"guarantee": stated})

    def level(self) -> Level:
        """How often its sets cover, and over what."""
        return Level.of(self.alpha, self.unit, self.delta, self.sample.names, self.rank, self.span)

    def doubts(self, rollouts: Rollouts) -> np.ndarray:
        """The drift statistic of each episode in `rollouts`, worked out as it was for the sample."""
        if self.span == "helped":
            return opening_doubts(rollouts, self.method, self.threshold)
        return episode_doubts(rollouts)

    def save(self, path: PathLike) -> None:
        """Write it to `path` as JSON. A failure leaves any earlier file as it was."""
        # The sample comes last, and is written in parts: a million episodes would otherwise be held twice more.
        with atomic_write(path) as stream:
            stream.write(self.model_dump_json(indent=1, exclude={"sample"}).removesuffix("\n}").encode())
            for number, (name, column) in enumerate(self.sample):
                stream.write((b"," if number else b',\n "sample": {') + f'\n  "{name}": ['.encode())
                for at in range(0, len(column), _AT_ONCE):
                    part = to_json(column[at : at + _AT_ONCE], indent=3, inf_nan_mode="null")
                    stream.write((b"," if at else b"") + part[1:-2])
                stream.write(b"\n  ]")
            stream.write(b"\n }\n}\n")


def uncalibrated(rule: AskRule, why: str) -> Calibration:
    """A calibration for a rule that has no threshold yet, so that every set holds all actions.

    `why` is the code that its guarantee gives for promising nothing.
    """
    sample = Sample(episodes=(), scenes=(), routes=(), scores=(), doubts=())
    settings = {"alpha": 0.1, "threshold": None, "rank": 1, "unit": "episode", "sweep": (), "sample": sample}
    guarantee, method = no_guarantee(why, Conditions()), Scorer(weight="none")
    made = {"evidence": Evidence(), "guarantee": guarantee, "method": method}
    return Calibration.model_validate(settings | made | {"ask_rule": rule})
