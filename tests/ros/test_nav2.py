"""The real navigator and driver with a mock Nav2, which moves the kinematic base."""

import math
import os
from pathlib import Path

import pytest
from askwise_msgs.action import Motion
from askwise_msgs.msg import EpisodeEvent, Outcome, RunState
from rclpy.action import ActionClient, ActionServer, CancelResponse
from rclpy.task import Future
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from askwise.conformal.differences import differences
from askwise.journal.messages import conditions_from_message
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_robot.control.settings import DriveSettings
from ros.robot import PATIENT, Robot


class MockNav2:
    """Like the real one, it goes on with a goal whose client has died, and a new goal aborts the one in hand."""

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
        self.gives_feedback, self.keeps_its_goal = True, False

    async def _execute(self, handle):
        goal, over = handle.request, Future()
        turn = float(goal.observation_id or 0)
        self.goals.append(turn or (goal.header.frame_id, round(goal.origin.position.x, 2)))
        self._base.yaw += turn
        if self._open and self.keeps_its_goal:  # as for a goal with another behaviour tree
            handle.abort()
            return Motion.Result()
        while self._open:
            displaced, _, ending = self._open.pop()
            displaced.abort()
            ending.set_result(None)
        if self.gives_feedback:
            handle.publish_feedback(Motion.Feedback())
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


def test_nav2_is_a_motion_of_its_own(robot):
    events = robot.graph.listen(EpisodeEvent, "episode_events", qos.RECORD)
    robot.go()
    run_id = robot.result().run_id
    ended = robot.graph.until(lambda: [one for one in events if one.kind == one.ENDED and one.run.run_id == run_id])
    live = conditions_from_message(ended[0].conditions, "the event")
    assert (live.motion, live.control, live.world) == ("nav2", None, "deployed")
    assert [(one.key, one.cost) for one in differences(DriveSettings().conditions(), live)] == [("motion", "all")]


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


def test_a_goal_that_is_aborted_before_it_began_ends_the_trip_and_names_the_tree(robot):
    robot.nav2.error_code, robot.nav2.gives_feedback = 0, False
    robot.go()
    robot.stops(Outcome.MOTION_FAILED, "nav2_behavior_tree")
    assert len(robot.nav2.goals) == 1


@pytest.mark.parametrize("when", ["it displaces ours", "it is aborted at once", "the robot is asking"])
def test_someone_elses_goal_pauses_the_trip(robot, when):
    graph, states = robot.graph, robot.graph.listen(RunState, "run_state", qos.STATE)
    other = ActionClient(graph.node, Motion, "navigate_to_pose")
    graph.until(other.server_is_ready)
    robot.nav2.keeps_its_goal = when == "it is aborted at once"
    assert not graph.set("navigator", tau=0 if when == "the robot is asking" else 1)
    if when == "the robot is asking":
        robot.go()
        robot.open_request()
    else:
        crawling(robot)
    ours = len(robot.nav2.goals)
    other.send_goal_async(Motion.Goal())  # the robot is there already, so it is over within one tick
    graph.until(lambda: states and states[-1].paused)
    graph.idle(0.7)
    assert "someone else" in states[-1].pause_reason and len(robot.nav2.goals) == ours + 1 and not robot.nav2._open
    assert graph.call(Trigger, "resume").success
    graph.until(lambda: not states[-1].paused)
    robot.goal.cancel_goal_async()
    robot.stops(Outcome.CANCELLED, "cancelled")
    assert not graph.set("navigator", tau=1)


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
