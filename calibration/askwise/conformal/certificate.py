"""The record of a certified ask rule."""

from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveInt

from askwise.io.files import Record


class Certificate(Record):
    """It holds under the conditions of the calibration's guarantee, which name the rule."""

    success: float = Field(gt=0, lt=1)  # the certified lower bound
    delta: float = Field(gt=0, lt=1)
    routes: PositiveInt  # the certifying ones, on which the next two were measured
    observed_success: float = Field(ge=0, le=1)
    asks_per_episode: NonNegativeFloat
    asks_interval: tuple[float, float]  # 95%
    scenes: PositiveInt | None = None  # the certifying ones, where the rate is a mean over new buildings
    buildings: tuple[str, ...] = ()  # the names of the scenes in which it was certified


class Rung(Record):
    """A rule that steering may put in the place of the calibration's own."""

    failure_rate: float = Field(ge=0, le=1)  # on the fitting routes
    changes: dict[str, Any]  # the settings in which it differs from the calibration's rule
