"""The watchdog's clock, beside a simulator that ticks 50 times in each of its seconds."""

import math

import pytest

from askwise_robot.control.running_clock import SlowerClock


@pytest.mark.parametrize(("speed", "expected"), [(0.0, 0.0), (0.2, 2.0), (1.0, 10.0), (3.0, 10.0)])
def test_it_follows_the_slower_of_the_two_clocks(speed, expected):
    real = 0.0
    clock = SlowerClock(lambda: math.floor(50 * speed * real) / 50, lambda: real)
    for step in range(1, 1001):
        real = step / 100
        passed = clock()
    assert passed == pytest.approx(expected, abs=0.03)


def test_on_a_robot_no_silence_is_lost_however_seldom_it_is_read():
    real = 0.0
    clock = SlowerClock(lambda: real, lambda: real)
    real = 7.0
    assert clock() == 7.0
