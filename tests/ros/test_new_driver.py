"""A new driver and the other nodes discover each other in any order. No order may lose an emergency stop."""

import signal

from askwise_msgs.msg import DriverStatus, Outcome
from std_msgs.msg import Bool

from askwise_nodes.plumbing import qos
from ros.robot import PATIENT, Robot


def test_it_stands_still_until_it_hears_the_stop(graph, robot_policy):
    robot = Robot(
        graph, robot_policy, driver=PATIENT | {"estop_required": True, "estop_wait": 600.0, "progress_timeout": 1}
    )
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

    statuses = graph.listen(DriverStatus, "driver_status", qos.STATE)
    graph.node.destroy_publisher(button)
    robot.stops(Outcome.MOTION_FAILED, "is gone")
    graph.until(lambda: statuses and statuses[-1].estop == DriverStatus.ESTOP_LOST)
    assert [(one.name, one.state) for one in statuses[-1].sensors] == [("odometry", 0), ("depth camera", 0)]
    robot.base.commands.clear()
    robot.go()
    graph.idle(1.0)
    assert not robot.base.driven
    graph.node.create_publisher(Bool, "estop", qos.STATE).publish(Bool(data=False))
    graph.until(lambda: robot.base.driven)


def test_an_unheard_stop_fails_the_trip_and_one_heard_before_the_navigator_ends_it(graph, robot_policy):
    driver = PATIENT | {"estop_required": True, "estop_wait": 1}
    robot = Robot(graph, robot_policy | {"driver_timeout": 600.0}, driver=driver, perceiver={"forward_step": 2})
    robot.go()
    robot.stops(Outcome.MOTION_FAILED, "estop_required:=false")
    assert not robot.base.driven
    button = graph.node.create_publisher(Bool, "estop", qos.STATE)
    button.publish(Bool(data=False))
    graph.until(lambda: robot.health("driver").startswith("stopped:"))
    robot.under_way()

    robot.processes["driver"].kill()
    robot.base.stuck = True
    button.publish(Bool(data=True))
    navigator = robot.processes["navigator"]
    navigator.send_signal(signal.SIGSTOP)  # so that the new driver cannot discover it
    try:
        robot.start("driver")
        graph.until(lambda: robot.health("driver") == "the emergency stop is pressed")
    finally:
        navigator.send_signal(signal.SIGCONT)
    robot.stops(Outcome.MOTION_FAILED, "the emergency stop was pressed in this trip")
