"""The record of a certified ask rule."""

from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveInt

from askwise.io.files import Record


class Certificate(Record):
    """A certified rate of success. It holds under the conditions of its calibration, which name the ask rule.

    Attributes:
        success: The certified lower bound on the share of episodes that arrive.
        delta: The chance that this bound is wrong.
        routes: The number of certifying routes.
        observed_success: The success that was measured on them.
        asks_per_episode: The asks that were measured on them.
        asks_interval: The 95% interval of those asks.
        scenes: The number of certifying buildings, if the rate is a mean over new buildings.
        buildings: The names of the buildings in which it was certified.
    """

    success: float = Field(gt=0, lt=1)
    delta: float = Field(gt=0, lt=1)
    routes: PositiveInt
    observed_success: float = Field(ge=0, le=1)
    asks_per_episode: NonNegativeFloat
    asks_interval: tuple[float, float]
    scenes: PositiveInt | None = None
    buildings: tuple[str, ...] = ()


class Rung(Record):
    """A rule that steering may put in the place of the calibration's own."""

    failure_rate: float = Field(ge=0, le=1)  # on the fitting routes
    changes: dict[str, Any]  # the settings in which it differs from the calibration's rule
