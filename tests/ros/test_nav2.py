"""The real navigator and driver with a mock Nav2, which moves the kinematic base."""

import math
import os
from pathlib import Path

import pytest
from askwise_msgs.action import Motion
from askwise_msgs.msg import Outcome
from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future
from std_msgs.msg import Bool

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message
from ros.robot import PATIENT, Robot


class MockNav2:
    """Like the real one, it goes on with a goal whose client has died."""

    def __init__(self, node, base):
        self._base, self._open = base, []
        self.reset()
        self._servers = [
            ActionServer(node, Motion, name, self._execute, cancel_callback=lambda _: CancelResponse.ACCEPT)
            for name in ("navigate_to_pose", "spin")
        ]
        node.create_timer(0.04, self._tick)

    def reset(self):
        self.goals, self.cancelled, self.error_code, self.speed = [], 0, None, 0.04

    async def _execute(self, handle):
        goal, over = handle.request, Future()
        turn = float(goal.observation_id or 0)
        self.goals.append(turn or (goal.header.frame_id, round(goal.origin.position.x, 2)))
        self._base.yaw += turn
        self._open.append((handle, self._base.x if turn else pose_from_message(goal.origin).x, over))
        await over
        return Motion.Result(message=str(self.error_code or ""))

    def _tick(self):
        for entry in list(self._open):
            handle, x, over = entry
            if handle.is_cancel_requested:
                self.cancelled += 1
                handle.canceled()
            elif self.error_code is not None:
                handle.abort()
            elif x - self._base.x < 1e-6:
                handle.succeed()
            else:
                self._base.x = min(x, self._base.x + self.speed)
                handle.publish_feedback(Motion.Feedback())
                continue
            self._open.remove(entry)
            over.set_result(None)


@pytest.fixture(scope="module")
def started(shared_graph, robot_policy):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent / "stand_ins"), prepend=os.pathsep)
        driver = PATIENT | {"back_end": "nav2", "obstacle_sensors": "none"}
        robot = Robot(shared_graph, robot_policy, driver=driver, perceiver={"forward_step": 2})
        robot.nav2 = MockNav2(shared_graph.node, robot.base)
        yield robot.ready()


@pytest.fixture
def robot(started):
    started.base.reset()
    started.nav2.reset()
    started.graph.idle(0.3)
    return started


def test_a_trip_goes_as_short_goals_and_spins_and_never_on_cmd_vel(robot):
    robot.go()
    assert robot.result().outcome.code == Outcome.STOPPED
    assert robot.nav2.goals == [("odom", 1.0), ("odom", 2.0), pytest.approx(math.radians(15))]
    assert not robot.base.commands


def test_no_valid_path_is_tried_again_and_then_asked_about(robot):
    robot.nav2.error_code = 208
    robot.go()
    assert "stuck" in robot.open_request().reason and len(robot.nav2.goals) == 2
    assert "found no path" in robot.graph.log("driver")
    robot.goal.cancel_goal_async()
    assert robot.result().outcome.code == Outcome.CANCELLED


def test_a_tf_error_ends_the_trip(robot):
    robot.nav2.error_code = 102
    robot.go()
    robot.stops(Outcome.MOTION_FAILED, "error code 102")


def crawling(robot):
    robot.nav2.speed = 0.0005
    robot.go()
    robot.graph.until(lambda: robot.base.x > 0)


@pytest.mark.parametrize("how", ["cancel", "estop"])
def test_our_stops_cancel_the_goal(robot, how):
    estop = robot.graph.node.create_publisher(Bool, "estop", qos.STATE)
    crawling(robot)
    robot.goal.cancel_goal_async() if how == "cancel" else estop.publish(Bool(data=True))
    robot.graph.until(lambda: robot.nav2.cancelled)
    assert robot.result().outcome.code == (Outcome.CANCELLED if how == "cancel" else Outcome.MOTION_FAILED)
    estop.publish(Bool(data=False))
    robot.graph.until(lambda: "emergency stop is pressed" not in robot.health("driver"))


def test_a_restarted_driver_cancels_the_goal_that_outlived_it(robot):
    crawling(robot)
    robot.processes["driver"].kill()
    then = robot.base.x
    robot.graph.until(lambda: robot.base.x > then + 0.005)
    assert not robot.nav2.cancelled
    robot.start("driver")
    robot.graph.until(lambda: robot.nav2.cancelled)
