"""The nodes of `askwise console`. It sends the job's "goal" if any, says that it is ready, and waits to be stopped."""

from collections.abc import Callable, Iterator
from typing import Any

from askwise_msgs.action import Navigate
from askwise_msgs.msg import ObservationRequest
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from askwise_nodes.demo.runner import Runner, run_demo
from askwise_nodes.plumbing import qos


def observation_probe(node: Node) -> Callable[[], bool]:
    """Gives a test of whether the simulator's observations reach the concept reasoner, to be called until it holds.

    They are not latched, and that we have discovered both nodes does not mean that they have found each other.
    """
    requests = node.create_publisher(ObservationRequest, "observation_request", qos.EXCHANGE)
    heard: list[object] = []

    def on_diagnostics(array: DiagnosticArray) -> None:
        for status in array.status:
            if status.name == f"{node.get_namespace()}/concept_reasoner":
                heard.extend(pair for pair in status.values if pair.key == "observations" and pair.value != "0")
                if not heard:  # it names no episode, so the answer is an error that no navigator awaits
                    requests.publish(ObservationRequest(id="probe"))

    node.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 100)
    return lambda: bool(heard)


def console(runner: Runner, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    def listening(name: str, topic: str) -> bool:
        return name in (
            end.node_name for end in runner.get_subscriptions_info_by_topic(runner.resolve_topic_name(topic))
        )

    # The console subscribes to the heartbeat once it is serving.
    runner.until(lambda: listening("console", "heartbeat") and listening("recorder", "observation"))
    if "concept_reasoner" in job["nodes"]:
        runner.until(observation_probe(runner))
    if job["goal"]:
        runner.result(runner.navigate.send_goal_async(Navigate.Goal(**job["goal"])))
    yield {"ready": True}
    runner.until(lambda: False, float("inf"))


if __name__ == "__main__":
    run_demo(console)
