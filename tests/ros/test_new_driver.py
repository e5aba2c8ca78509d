"""A new driver and the other nodes discover each other in any order. No order may lose an emergency stop."""

import signal

from askwise_msgs.msg import DriverStatus, Outcome
from std_msgs.msg import Bool

from askwise.journal.messages import seconds
from askwise_nodes.plumbing import qos
from ros.robot import PATIENT, Robot


def test_it_stands_still_until_it_hears_the_stop(graph, robot_policy):
    robot = Robot(graph, robot_policy, driver=PATIENT | {"estop_wait": 600.0, "progress_timeout": 1})
    robot.go()
    graph.until(lambda: robot.base.driven or "estop" in robot.health("driver"))
    graph.idle(1.5)
    assert not robot.base.driven
    button = graph.node.create_publisher(Bool, "estop", qos.STATE)  # to the driver, one that is discovered late
    button.publish(Bool(data=True))
    robot.stops(Outcome.MOTION_FAILED, "the emergency stop is pressed")
    assert not robot.base.driven

    button.publish(Bool(data=False))
    graph.until(lambda: robot.health("driver").startswith("stopped:"))
    robot.under_way()


def test_it_waits_five_seconds_for_a_stop_and_one_heard_before_the_navigator_ends_the_trip(graph, robot_policy):
    boots = graph.listen(DriverStatus, "driver_status", qos.STATE)
    robot = Robot(graph, robot_policy | {"driver_timeout": 600.0}, perceiver={"forward_step": 2})
    robot.under_way()
    set_off = next(command.sent for command in robot.base.commands if command.linear)
    assert set_off - seconds(boots[0].started_at) > 4.9

    robot.processes["driver"].kill()
    robot.base.stuck = True
    graph.node.create_publisher(Bool, "estop", qos.STATE).publish(Bool(data=True))
    navigator = robot.processes["navigator"]
    navigator.send_signal(signal.SIGSTOP)  # so that the new driver cannot discover it
    try:
        robot.start("driver")
        graph.until(lambda: robot.health("driver") == "the emergency stop is pressed")
    finally:
        navigator.send_signal(signal.SIGCONT)
    robot.stops(Outcome.MOTION_FAILED, "the emergency stop was pressed in this episode")
