"""The record of a certified ask rule."""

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
