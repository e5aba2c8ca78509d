import importlib.util
import os
import time
import uuid

import pytest

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
# /clock and /diagnostics have no namespace, and Fast DDS's shared memory reaches across network namespaces. So each
# pytest-xdist worker (they share a parent) gets a domain of its own, and never 0, where a developer's robot may be.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
os.environ["ROS_DOMAIN_ID"] = str(1 + (os.getppid() + _WORKER) % 100)

# In CI nothing is left out, so a missing ROS fails at import.
if not os.environ.get("CI") and not importlib.util.find_spec("askwise_msgs"):
    collect_ignore_glob = ["test_*.py"]


class Graph:
    """A namespace of its own, with real node processes and one node in the test's process."""

    def __init__(self, logs):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        self.namespace, self._logs, self._processes = f"/test_{uuid.uuid4().hex[:8]}", logs, []
        self._clients, self._born = {}, {}
        self._context = rclpy.Context()
        self._context.init()
        self.node = rclpy.create_node("test", namespace=self.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def start(self, name, **parameters):
        from askwise_nodes.plumbing.processes import start_node

        self._processes.append(start_node(name, self.namespace, parameters, self._logs / f"{name}.log"))
        return self._processes[-1]

    def adopt(self, process):
        """Stops a process that the test started itself, along with the nodes."""
        self._processes.append(process)
        return process

    def call(self, kind, service, /, **fields):
        client = self._clients.get(service) or self._clients.setdefault(service, self.node.create_client(kind, service))
        self.until(client.service_is_ready)
        return self.result(client.call_async(kind.Request(**fields)))

    def set(self, node, **values):
        """Returns the node's reason for refusing; empty if it did not."""
        from rcl_interfaces.srv import SetParametersAtomically
        from rclpy.parameter import Parameter

        changes = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        result = self.call(SetParametersAtomically, f"{node}/set_parameters_atomically", parameters=changes).result
        assert result.successful != bool(result.reason)
        return result.reason

    def health(self):
        """Each node's latest diagnostics by its full name, kept up to date."""
        from diagnostic_msgs.msg import DiagnosticArray

        latest = {}

        def note(array, info):
            ours = [s for s in array.status if s.name.startswith(f"{self.namespace}/")]
            latest.update({s.name: s for s in ours if info["source_timestamp"] > self._born.get(s.name, 0)})

        self.node.create_subscription(DiagnosticArray, "/diagnostics", note, 100)
        return latest

    def reborn(self, name):
        """A killed node's last diagnostics may still be in the queue, and say nothing of its successor."""
        self._born[name] = time.time_ns()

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
        from askwise_nodes.plumbing.processes import stop_nodes

        stop_nodes(*self._processes)
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()


@pytest.fixture
def graph(tmp_path):
    made = Graph(tmp_path)
    yield made
    made.close()


@pytest.fixture(scope="module")
def shared_graph(tmp_path_factory):
    """One graph for a whole file, since starting nodes takes longer than most tests."""
    made = Graph(tmp_path_factory.mktemp("graph"))
    yield made
    made.close()


@pytest.fixture(scope="session")
def robot_policy(tmp_path_factory):
    """The navigator's parameters for a VLN-CE policy that goes forward, turns left and stops.

    After a right turn, which only an operator chooses, its logits are NaN.
    """
    import numpy as np
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    from askwise import calibrate
    from askwise_policies.bundles.manifest import Manifest
    from samples import in_memory, with_teacher_probabilities

    folder = tmp_path_factory.mktemp("policy")
    bundle = folder / "bundle"
    bundle.mkdir()
    # Rows by the previous action: stop, forward, left, right, and last for the first step's -1.
    table = np.array([[9, 0, 0, 0], [0, 0, 9, 0], [9, 0, 0, 0], [np.nan] * 4, [0, 9, 0, 0]], np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "previous_index"], ["logits"])],
        "table",
        [helper.make_tensor_value_info("previous_index", TensorProto.INT64, ["batch"])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 4])],
        [numpy_helper.from_array(table, "table")],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), bundle / "step.onnx")
    Manifest(action_space="vln-ce", step={"file": "step.onnx"}).save(bundle / "manifest.json")
    calibrate(in_memory(with_teacher_probabilities(np.linspace(0.3, 0.99, 60).tolist()))).save(
        folder / "calibration.json"
    )
    return {"bundle": bundle, "calibration": folder / "calibration.json"}


@pytest.fixture(scope="module")
def running_robot(shared_graph, robot_policy):
    from ros.robot import PATIENT, Robot

    driver = PATIENT | {"obstacle_sensors": "both", "progress_timeout": 2, "blocked_timeout": 0.5}
    latched = f"qos_overrides.{shared_graph.namespace}/camera_info.subscription.durability"
    perceiver = {"forward_step": 2, "sensor_timeout": 2, latched: "transient_local"}
    return Robot(shared_graph, robot_policy, driver=driver, perceiver=perceiver).ready()


@pytest.fixture
def robot(running_robot):
    """Put down at the origin. Left alone, it drives 2 m ahead."""
    running_robot.put_back()
    assert not running_robot.graph.set("navigator", tau=1, driver_timeout=20.0)
    return running_robot
