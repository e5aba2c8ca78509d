"""Perceiver, navigator and driver, each in its own process, on a kinematic base."""

from askwise_msgs import msg
from askwise_msgs.action import Navigate
from askwise_msgs.msg import HelpRequest
from askwise_msgs.srv import AnswerHelp
from rclpy.action import ActionClient
from std_srvs.srv import Trigger

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.processes import start_node
from ros.kinematic_base import BODY, CAMERA_MOUNT, SCAN_MOUNT, Base

STOP, FORWARD, LEFT, RIGHT = range(4)
# A busy test machine must not trip a watchdog that the test is not about.
PATIENT = {"odom_timeout": 1.5, "sensor_timeout": 1.5, "heartbeat_timeout": 3}


class Robot:
    def __init__(self, graph, navigator, name="", driver=PATIENT, perceiver=(), sim_time=False):
        self.graph, self._name, self._prefix = graph, name, f"{name}/" if name else ""
        self.base = Base(
            graph.node, self._prefix, driver.get("stamped", True), sim_time, upward="other_cameras" in driver
        )
        driver = {"estop_required": False, **BODY, **driver}
        self._settings = {
            "navigator": {**navigator, "use_sim_time": sim_time},
            "perceiver": {"camera_mount": CAMERA_MOUNT, "use_sim_time": sim_time, **dict(perceiver)},
            "driver": {"camera_mount": CAMERA_MOUNT, "scan_mount": SCAN_MOUNT, "use_sim_time": sim_time, **driver},
        }
        self._health, self.processes = graph.health(), {}
        self.requests = graph.listen(HelpRequest, self._prefix + "help_request", qos.STATE)
        self.observations = graph.listen(msg.Observation, self._prefix + "observation", qos.EXCHANGE)
        self._client = ActionClient(graph.node, Navigate, self._prefix + "navigate")
        for node in self._settings:
            self.start(node)

    def start(self, node):
        namespace = f"{self.graph.namespace}/{self._name}".rstrip("/")
        log = self.graph._logs / f"{self._name}{node}.log"
        self._health.pop(f"{namespace}/{node}", None)
        if node == "navigator":
            self._dead_servers = self._servers()
        self.processes[node] = self.graph.adopt(start_node(node, namespace, self._settings[node], log))
        self.graph.reborn(f"{namespace}/{node}")

    def _servers(self):
        """Those of `navigate`, by id. A killed one is listed for a while, and a goal that only it gets is lost."""
        topic = f"rq{self.graph.namespace}/{self._prefix}navigate/_action/send_goalRequest"
        return {bytes(one.endpoint_gid) for one in self.graph.node.get_subscriptions_info_by_topic(topic, True)}

    def health(self, node):
        status = self._health.get(f"{self.graph.namespace}/{self._prefix}{node}")
        return status and status.message

    def ready(self):
        self.graph.until(lambda: self._servers() - self._dead_servers)
        self.graph.until(lambda: all(map(self.health, self._settings)) and self._client.server_is_ready())
        return self

    def put_back(self):
        """Carry it to the origin of an empty hall, and tell the driver so."""
        self.ready().base.reset()
        self.graph.idle(0.3)
        assert self.graph.call(Trigger, self._prefix + "forget_obstacles").success

    def go(self, instruction="Go ahead.", **goal):
        self.ready().requests.clear()
        self.observations.clear()
        handle = self.graph.result(self._client.send_goal_async(Navigate.Goal(instruction=instruction, **goal)))
        assert handle.accepted
        self.goal, self._result = handle, handle.get_result_async()

    def result(self):
        return self.graph.result(self._result).result

    def under_way(self, metres=0.05):
        self.go()
        self.graph.until(lambda: self.base.x > metres or self._result.done())
        assert self.base.moving, self.result()

    def stops(self, code, phrase):
        outcome = self.result().outcome
        assert outcome.code == code and phrase in outcome.message, outcome
        self.graph.until(lambda: not self.base.moving)

    def open_request(self, other_than=None):
        self.graph.until(
            lambda: self.requests and self.requests[-1].state == HelpRequest.OPEN and self.requests[-1] != other_than
        )
        return self.requests[-1]

    def answer(self, request, action):
        response = msg.HelpResponse(request_id=request.id, action=action)
        return self.graph.call(AnswerHelp, self._prefix + "answer_help", response=response)
