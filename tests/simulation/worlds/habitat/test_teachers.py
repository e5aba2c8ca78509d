import numpy as np
import pytest

from askwise_sim.worlds.habitat.teachers import right_steps, right_waypoints


@pytest.mark.parametrize(
    ("bearing", "right"),
    [(0, "F"), (10, "FL"), (-10, "FR"), (40, "L"), (-100, "R"), (160, "L"), (180, "LR")],
)
def test_steps_towards_a_goal_in_the_open(bearing, right):
    gains = 0.25 * np.cos(np.radians(np.arange(0, 360, 15) - bearing))
    assert "".join(name for name, good in zip("FLR", right_steps(gains), strict=True) if good) == right


def test_waypoints_that_are_about_as_short_are_equally_right():
    lengths, left = np.array([2, 1, 2.5, 2, 1]), np.array([6, 7.3, 6.5, 9.9, np.inf])
    assert right_waypoints(8, lengths, left, 2).tolist() == [True, True, False, False, False]
    assert right_waypoints(5, lengths, left, 2).tolist() == [True, False, False, False, False]  # the least bad
    assert not right_waypoints(1, lengths, left, 2).any()  # only STOP
