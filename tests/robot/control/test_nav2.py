"""Motions through Nav2, with the test in Nav2's place."""

import math
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askwise_policies.geometry import Pose, compose, distance
from askwise_robot.control.lookout import BLOCKED, Halt
from askwise_robot.control.nav2 import Go, Nav2Drive, Nav2Settings, Reply, Spin, short_legs
from askwise_robot.control.senses import Senses
from askwise_robot.control.settings import DriveSettings
from askwise_robot.mapping.zones import Zone

START = Pose(5, -2, 0, 1.0)


class Trial:
    def __init__(self, *path, keep_out=()):
        self.senses, self.now, self.pose = Senses(DriveSettings(), ()), 0.0, START
        self.senses.odometry(START, "odom", 0.0)
        if keep_out:
            self.senses.zones.put("stairs", Zone.polygon([compose(START, Pose(*xy))[:2] for xy in keep_out]))
        self.drive = Nav2Drive(self.senses, START, "odom", path, 0.0, Nav2Settings())
        self.step()

    def step(self, pose=None, seconds=1.0):
        self.now, self.pose = self.now + seconds, pose or self.pose
        self.senses.odometry(self.pose, "odom", self.now)
        self.drive.step(self.now)

    def reply(self, *reply, at=None):
        self.drive.replied(self.drive.order, Reply(*reply))
        self.step(at)


def test_a_path_is_sent_in_short_legs_and_ends_at_its_last_pose():
    trial, goals = Trial(Pose(2.5, 0), Pose(2.5, 1, 0, 2.0)), []
    while order := trial.drive.order:
        assert isinstance(order, Go) and order.frame == "odom"
        goals.append(order.pose)
        trial.reply("succeeded", at=order.pose)
    assert trial.drive.halt is Halt.ARRIVED and len(goals) == 4
    assert goals[2] == pytest.approx(compose(START, Pose(2.5, 0)))
    assert goals[3] == pytest.approx(compose(START, Pose(2.5, 1, 0, 2.0)))


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.builds(Pose, st.floats(-4, 4), st.floats(-4, 4)), min_size=1, max_size=4), st.floats(0.3, 3))
def test_no_leg_is_longer_than_allowed_and_no_corner_is_cut(path, longest):
    legs = [Pose(), *short_legs(path, longest, 0.0)]
    assert all(distance(a, b) <= longest + 1e-9 for a, b in pairwise(legs))
    assert all(min(distance(corner, leg) for leg in legs) < 1e-9 for corner in path)


def test_nav2_is_not_sent_across_a_keep_out_zone():
    trial = Trial(Pose(1, 0), keep_out=[(0.6, -1), (0.65, -1), (0.65, 1), (0.6, 1)])
    assert trial.drive.order is None and trial.drive.halt in BLOCKED and "keep out" in trial.drive.message


def test_nav2_gets_no_goal_while_a_zone_is_unconfirmed():
    trial = Trial(Pose(1, 0), keep_out=[(5, -1), (6, -1), (6, 1)])
    assert trial.drive.order
    trial.senses.zones.lose_frame()
    trial.step()
    assert trial.drive.order is None
    trial.step()
    assert trial.drive.halt is Halt.STALE_SENSOR and "Confirm or remove" in trial.drive.message


@pytest.mark.parametrize(("heading", "stops"), [(0.0, False), (0.8, True)])
def test_nav2_may_pass_a_keep_out_zone_and_is_stopped_with_room_to_brake_when_it_heads_for_it(heading, stops):
    edge, speed = 0.7, 0.3
    trial = Trial(Pose(1, 0), keep_out=[(-1, edge), (3, edge), (3, 2), (-1, 2)])
    metres = 0.0
    while trial.drive.order and metres < 1:
        metres += speed * 0.05
        trial.step(compose(START, Pose(metres * math.cos(heading), metres * math.sin(heading), 0, heading)), 0.05)
    assert (trial.drive.halt in BLOCKED) == stops
    assert (metres + speed) * math.sin(heading) + DriveSettings().robot_radius < edge  # after a second of braking


def test_a_turn_is_one_spin():
    trial = Trial(Pose(yaw=-0.7))
    assert isinstance(trial.drive.order, Spin) and trial.drive.order.angle == pytest.approx(-0.7)
    trial.reply("succeeded", at=START._replace(yaw=0.25))
    assert trial.drive.halt is Halt.ARRIVED


@pytest.mark.parametrize("code", [0, 104, 105, 106, 204, 205, 206, 207, 208, 701, 703, 711, 714])
def test_a_way_that_nav2_cannot_pass_is_blocked(code):
    trial = Trial(Pose(1, 0))
    trial.reply("aborted", code)
    assert trial.drive.halt in BLOCKED and trial.drive.order is None


@pytest.mark.parametrize("code", [100, 101, 102, 103, 107, 200, 201, 202, 203, 700, 702, 9000, 9001, 9002, 12345])
def test_any_other_code_is_a_fault_that_is_named(code):
    trial = Trial(Pose(1, 0))
    trial.reply("aborted", code, "No transform.")
    assert trial.drive.halt is Halt.NO_PROGRESS and f"{code}. No transform" in trial.drive.message


@pytest.mark.parametrize(
    ("move", "reply", "ends_at", "halt", "words"),
    [
        (Pose(1, 0), "succeeded", Pose(0.5, 0), Halt.OBSTACLE, "0.50 m from the place"),
        (Pose(0.25, 0), "succeeded", Pose(), Halt.NO_PROGRESS, "xy_goal_tolerance"),
        (Pose(yaw=math.pi / 2), "succeeded", Pose(), Halt.NO_PROGRESS, "1.57 rad"),
        (Pose(1, 0), "rejected", Pose(), Halt.NO_PROGRESS, "Is it active?"),
        (Pose(1, 0), "cancelled", Pose(), Halt.TAKEN_OVER, "someone else"),
    ],
)
def test_nav2s_word_is_checked_against_odometry(move, reply, ends_at, halt, words):
    trial = Trial(move)
    trial.reply(reply, at=compose(START, ends_at))
    assert trial.drive.halt is halt and words in trial.drive.message


@pytest.mark.parametrize(("away", "seconds", "words"), [(-1.1, 2, "detour"), (0.2, 21, "20 s")])
def test_a_detour_or_a_long_recovery_withdraws_the_goal(away, seconds, words):
    trial = Trial(Pose(1, 0))
    trial.step(compose(START, Pose(away, 0)), seconds)
    assert trial.drive.halt in BLOCKED and words in trial.drive.message and trial.drive.order is None


def test_stale_odometry_withdraws_the_goal_at_once_and_a_late_reply_to_it_counts_for_nothing():
    trial = Trial(Pose(1, 0))
    first = trial.drive.order
    trial.drive.step(trial.now + 0.6)
    assert trial.drive.order is None and not trial.drive.halt
    trial.step()
    trial.drive.replied(first, Reply("cancelled"))
    trial.step()
    assert trial.drive.order == first and not trial.drive.halt
    trial.drive.step(trial.now + 5)
    assert trial.drive.halt is Halt.STALE_SENSOR


def test_a_goal_that_is_aborted_with_no_code_and_no_feedback_is_a_fault():
    trial = Trial(Pose(1, 0))
    trial.reply("aborted", 0, "", False)
    assert trial.drive.halt is Halt.NO_PROGRESS and "nav2_behavior_tree" in trial.drive.message


def test_a_leg_that_ends_askew_is_followed_by_a_spin():
    trial = Trial(Pose(1, 0))
    trial.reply("succeeded", at=compose(START, Pose(1, 0, 0, 0.24)))
    assert trial.drive.order == pytest.approx(Spin(-0.24))
    trial.reply("succeeded", at=compose(START, Pose(1, 0, 0, 0.03)))
    assert trial.drive.halt is Halt.ARRIVED


def test_a_heading_that_spins_do_not_mend_is_a_fault():
    trial = Trial(Pose(1, 0))
    for _ in range(3):
        trial.reply("succeeded", at=compose(START, Pose(1, 0, 0, 0.24)))
    assert trial.drive.halt is Halt.NO_PROGRESS and "0.24 rad" in trial.drive.message


def test_a_look_round_is_one_spin_and_goes_on_from_where_a_hold_stopped_it():
    trial = Trial(Pose(yaw=2), Pose(yaw=4 - math.tau), Pose(yaw=5 - math.tau))
    assert trial.drive.order == pytest.approx(Spin(5))
    trial.step(compose(START, Pose(yaw=1.5)))
    trial.drive.step(trial.now, hold=True)
    assert trial.drive.order is None
    trial.step()
    assert trial.drive.order == pytest.approx(Spin(3.5))
