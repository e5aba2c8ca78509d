"""A motion whose goal or reply is lost, as happens while a restarted node is being discovered."""

import pytest
from askwise_msgs.action import Motion
from rclpy.action import ActionServer, CancelResponse
from rclpy.action import server as rclpy_server
from rclpy.task import Future

from askwise_nodes.plumbing.motion_link import MotionLink


class Lossy:
    """Stands between a server and DDS, and drops the first of each kind of message that it is told to."""

    def __init__(self, handle, lost):
        self._handle, self.lost = handle, set(lost)

    def __enter__(self):
        return self._handle.__enter__()

    def __exit__(self, *error):
        return self._handle.__exit__(*error)

    def __getattr__(self, name):
        real = getattr(self._handle, name)
        if name not in self.lost:
            return real
        self.lost.remove(name)
        return (lambda kind: (real(kind), (None, None))[1]) if name.startswith("take") else lambda *_: None


class Driver:
    def __init__(self, node, monkeypatch, lost):
        self.running, self.begun = [], 0
        server = ActionServer(node, Motion, "motion", self._execute, cancel_callback=lambda _: CancelResponse.ACCEPT)
        real = server._handle
        server._handle = self.wire = Lossy(real, lost)
        made = rclpy_server._rclpy.ActionGoalHandle
        monkeypatch.setattr(rclpy_server._rclpy, "ActionGoalHandle", lambda _, info: made(real, info))
        node.create_timer(0.05, self._tick)

    async def _execute(self, handle):
        self.begun += 1
        self.running.append((handle, over := Future()))
        code = await over
        handle.canceled() if handle.is_cancel_requested else handle.succeed()
        return Motion.Result(code=code)

    def end(self, code):
        self.running.pop()[1].set_result(code)

    def _tick(self):
        for handle, _ in self.running:
            if handle.is_cancel_requested:
                self.end(Motion.Result.CANCELLED)
            else:
                handle.publish_feedback(Motion.Feedback())


@pytest.mark.parametrize(
    ("lost", "how"),
    [
        (["send_goal_response"], "arrives"),
        (["send_goal_response", "take_cancel_request"], "is interrupted"),
        (["send_goal_response", "take_cancel_request"], "is cancelled"),
        (["take_goal_request", "send_result_response"], "arrives"),
    ],
)
def test_it_runs_once_and_can_be_stopped(graph, monkeypatch, lost, how):
    driver, link, results = Driver(graph.node, monkeypatch, lost), MotionLink(graph.node), []
    graph.node.create_timer(0.1, link.check)
    link.start(Motion.Goal(), results.append, patience=600)
    graph.until(lambda: driver.running)
    if how == "arrives":
        driver.end(Motion.Result.ARRIVED)
    else:
        link.interrupt() if how == "is interrupted" else link.cancel()
    graph.until(lambda: not driver.running and (results or how == "is cancelled"))
    expected = {"arrives": [Motion.Result.ARRIVED], "is interrupted": [Motion.Result.CANCELLED], "is cancelled": []}
    assert [result.code for result in results] == expected[how] and driver.begun == 1 and not driver.wire.lost
