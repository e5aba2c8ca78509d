"""A camera's stamps and blur, judged on a turn before a striped wall with a known delay and exposure."""

import numpy as np
import pytest

from askwise_robot.perception.sensors import OPTICAL, Camera
from askwise_robot.perception.turn_check import BLUR, TurnCheck

CAMERA = Camera(0.8, 1.0, 0.5, 0.5, OPTICAL)
STRIPES = np.random.default_rng(0).uniform(0, 255, 90)


def watched(late=0.0, exposure=0.0, rate=0.6, stripes=STRIPES):
    def yaw(seconds):
        return rate * np.clip(seconds - 1.5, 0, 2)

    check, rights = TurnCheck(), np.arctan(((np.arange(320) + 0.5) / 320 - 0.5) / 0.8)
    for stamp in np.arange(0, 5, 0.03):
        check.odometry(stamp, yaw(stamp))
    for taken in np.arange(0, 5, 0.1):
        bearings = yaw(taken + exposure * np.linspace(-0.5, 0.5, 21))[:, None] - rights
        row = stripes[(np.degrees(bearings) // 4).astype(int) % 90].mean(0)
        check.picture(taken + late, np.broadcast_to(row[None, :, None], (24, 320, 3)), CAMERA)
    return check


@pytest.mark.parametrize("late", [0.0, 0.15, -0.1])
def test_it_measures_how_late_the_stamps_are(late):
    assert watched(late).stamp_error() == pytest.approx(late, abs=0.021)


def test_a_long_exposure_is_blur_and_a_short_one_is_not():
    assert watched(exposure=0.005).blur(0.8) < BLUR / 2
    assert watched(exposure=0.06).blur(0.8) == pytest.approx(0.06 * 0.8, rel=0.4)


@pytest.mark.parametrize("scene", [{"rate": 0.0}, {"stripes": np.full(90, 99.0)}], ids=["no turn", "a bare wall"])
def test_it_says_nothing_of_what_it_cannot_see(scene):
    check = watched(0.2, 0.06, **scene)
    assert check.stamp_error() is None and check.blur(0.8) is None
