"""Whole trips from the disturbance benchmark."""

import pytest
from benchmarks.disturbances.course import Course
from benchmarks.disturbances.hardware import ROUND, WAFFLE
from benchmarks.disturbances.kinds import KINDS
from benchmarks.disturbances.stepped import stepped_trip


@pytest.mark.parametrize(
    ("kind", "build", "verdict"),
    [
        ("late frames", ROUND, "arrived"),
        ("teleoperation", ROUND, "asked and arrived"),
        ("frozen camera", WAFFLE, "stopped with the true cause"),
    ],
)
def test_a_disturbed_trip(kind, build, verdict):
    course = Course(0, build, "dev")
    KINDS[kind].arrange(course.hardware)
    assert stepped_trip(course).verdict(KINDS[kind].cause) == verdict
