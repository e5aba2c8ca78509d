import importlib.util
import os
import time
import uuid

import pytest

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

# In CI nothing is left out, so a missing ROS fails at import.
if not os.environ.get("CI") and not importlib.util.find_spec("askwise_msgs"):
    collect_ignore_glob = ["test_*.py"]


class Graph:
    """A namespace of its own, with real node processes and one node in the test's process."""

    def __init__(self, logs):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        self.namespace, self._logs, self._processes = f"/test_{uuid.uuid4().hex[:8]}", logs, []
        self._context = rclpy.Context()
        self._context.init()
        self.node = rclpy.create_node("test", namespace=self.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def start(self, name, **parameters):
        from askwise_nodes.processes import start_node

        self._processes.append(start_node(name, self.namespace, parameters, self._logs / f"{name}.log"))
        return self._processes[-1]

    def log(self, name):
        return (self._logs / f"{name}.log").read_text()

    def listen(self, kind, topic, qos):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, {log.name: log.read_text() for log in self._logs.glob("*.log")}
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def result(self, future):
        self.until(future.done)
        return future.result()

    def idle(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, seconds + 60)

    def close(self):
        from askwise_nodes.processes import stop_nodes

        stop_nodes(*self._processes)
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()


@pytest.fixture
def graph(tmp_path):
    made = Graph(tmp_path)
    yield made
    made.close()
