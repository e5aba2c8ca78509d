"""Real nodes for the tests of the operator's stations. Import it only where ROS is."""

import re

from askwise_msgs.action import Motion, Navigate
from rclpy.action import ActionClient


def robot(graph, calibration, houses=3, style="home", pictures=False, **parameters):
    """Starts a simulator and a navigator. Gives a function that starts an episode and returns its future result."""
    graph.start("simulator", houses=houses, routes=1, style=style, pictures=pictures)
    graph.start("navigator", calibration=calibration, **parameters)
    client, motion = ActionClient(graph.node, Navigate, "navigate"), ActionClient(graph.node, Motion, "motion")

    def send(episode, instruction=None):
        graph.until(lambda: client.server_is_ready() and motion.server_is_ready())
        goal = Navigate.Goal(
            instruction=instruction or episode.instruction, episode=episode.id, scene=episode.scene, route=episode.route
        )
        handle = graph.result(client.send_goal_async(goal))
        assert handle.accepted
        return handle.get_result_async()

    return send


def console_url(graph):
    return graph.until(lambda: re.search(r"the console is at (\S+)", graph.log("console")))[1]


def listening(graph, name, *topics):
    def heard(topic):
        return name in [
            end.node_name for end in graph.node.get_subscriptions_info_by_topic(f"{graph.namespace}/{topic}")
        ]

    graph.until(lambda: all(map(heard, topics)))
