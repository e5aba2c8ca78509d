"""A console's board filled by hand, and a stand-in for its link to ROS."""

from concurrent.futures import Future

from askwise_msgs import msg
from geometry_msgs.msg import Point, Pose

from askwise.journal.entries import Ended, Started


class Orders(list):
    """Stands in for the link to ROS. `names` says which method each order came by."""

    def __init__(self):
        self.names = []

    def __getattr__(self, name):
        def order(*given, **named):
            self.append((*given, *named.values()))
            self.names.append(name)
            reply = Future()
            reply.set_result({"way": [(0, 0), given[0].position or (2, 0)]} if name == "point" else "")
            return reply

        return order


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def beat(board, name, run_id="run"):
    heartbeat = msg.Heartbeat(boot_id="boot", run_id=run_id)
    heartbeat.header.stamp.sec = 100
    board.heartbeat(name, heartbeat)


def ask(board, name, request_id, instruction="Go.", **fields):
    candidates = [
        msg.Candidate(label=label, path=[Pose(position=Point(y=y))]) for label, y in (("left", 1.0), ("right", -1.0))
    ]
    request = msg.HelpRequest(id=request_id, boot_id="boot", instruction=instruction, candidates=candidates, **fields)
    request.probabilities, request.valid, request.actions = [0.2, 0.8], [True, True], [1]
    request.header.stamp.sec, request.deadline.sec = 90, 130
    request.run_id, request.observation_id = "run", f"seen-{request_id}"
    board.request(name, request, {})
    beat(board, name)


def end(board, name, run_id, outcome="stopped", at=101.0, instruction="Go."):
    board.record(name, Started(run_id=run_id, at=at - 1, instruction=instruction))
    board.record(name, Ended(run_id=run_id, at=at, steps=0, outcome=outcome, message=f"it was {outcome}"))
    board.request(name, msg.HelpRequest(state=msg.HelpRequest.CANCELLED), {})
    beat(board, name, "")
