"""LightNav-0, behind `lightnav-serve` as it is published. Its docs/PROTOCOL.md is the reference.

A connection is one session, which holds an episode's frames. A frame with no instruction is only stored.
"""

import json
import weakref
from contextlib import ExitStack
from typing import Any

from pydantic import BaseModel, StrictBool

from askwise.errors import InputError
from askwise.io.files import validate
from askwise_client.proposals import Proposals, Voting
from askwise_policies.observation import Observation
from askwise_policies.remote.connection import proxy_for, unanswered
from askwise_policies.remote.frames import Frames
from askwise_policies.remote.specs import LightnavSpec
from askwise_policies.replaying import Replaying

_FAILED = 500  # the model's output could not be decoded, or the model raised an error
_QUOTED = 300  # characters of the server's own error


class _Actions(BaseModel):
    actions: list[Any]  # cumulative poses: metres forward, metres left, and radians anticlockwise


class _Data(BaseModel):
    rc: int
    msg: str = ""
    seq: int | None = None
    stop: StrictBool = False
    actions: _Actions | None = None


class _Reply(BaseModel):
    data: _Data


class LightnavPolicy(Replaying):
    """A policy that asks a LightNav-0 server for one path a step.

    To go back to an earlier state, or to catch up a restarted server, it sends the frames again. That runs no model.

    Args:
        spec: The server's address, and how much of each path is driven.
    """

    provider = "LightNav server"

    def __init__(self, spec: LightnavSpec) -> None:
        self._spec = spec
        self.voting = Voting(reach=spec.reach)
        self.fingerprint = f"lightnav/{spec.model}"
        self._link: Any = None
        self._newest: Frames | None = None  # what the session holds
        self._opened = ExitStack()
        weakref.finalize(self, self._opened.close)

    def reset(self, instruction: str) -> Frames:
        if not instruction.strip():
            raise InputError("LightNav does not answer an empty instruction.")
        return Frames(instruction)

    def infer(self, state: Frames, observation: Observation) -> Proposals:
        from websockets.exceptions import WebSocketException

        after = state.seeing(observation)
        newest, self._newest = self._newest, None  # after a failure, nobody knows what the session holds
        try:
            if state is not newest or self._link.close_code is not None:
                self._begin(state)
            data = self._next(len(state.pictures), after.pictures[-1], state.instruction)
        except (OSError, WebSocketException) as error:
            raise unanswered(self._spec.url, error, self._spec.timeout) from None
        if data.rc == _FAILED:
            return Proposals([f"error {data.rc}: {data.msg}"], after)  # no move, so the robot asks
        if not (data.stop or data.actions):
            raise InputError(f"the server at {self._spec.url} gave a malformed reply, which holds no actions.")
        self._newest = after
        return Proposals([data.actions.actions if data.actions and not data.stop else "stop"], after)

    def _begin(self, state: Frames) -> None:
        """On a new connection, so that no late reply to an earlier request can be taken for this one's."""
        from websockets.sync.client import connect

        self._opened.close()
        url = self._spec.url
        proxy = proxy_for("http" + url.removeprefix("ws"))
        # The server answers no ping while its model runs, so the time-out alone decides that it is gone.
        link = connect(url, proxy=proxy, open_timeout=self._spec.timeout, close_timeout=1, ping_interval=None)
        self._link = self._opened.enter_context(link)
        self._call("login", {"clientId": "askwise"})
        self._call("reset", {})
        for number, picture in enumerate(state.pictures):
            self._next(number, picture, "")

    def _next(self, number: int, picture: str, instruction: str) -> _Data:
        data = self._call("next", {"seq": number, "image": picture, "instruction": instruction})
        if data.seq not in (None, number):
            raise InputError(f"the server at {self._spec.url} answered frame {data.seq}, and was asked about {number}.")
        return data

    def _call(self, action: str, request: dict[str, Any]) -> _Data:
        url = self._spec.url
        self._link.send(json.dumps({"action": action, "data": request}))
        text = self._link.recv(self._spec.timeout)
        try:
            content = json.loads(text)
        except (ValueError, RecursionError):
            raise InputError(f"the server at {url} gave a malformed reply, which is not JSON.") from None
        data = validate(_Reply, content, f"the server at {url} gave a malformed reply").data
        if data.rc and not (data.rc == _FAILED and request.get("instruction")):
            said = " ".join(data.msg.split())[:_QUOTED]
            raise InputError(f"the server at {url} answered {action!r} with code {data.rc}: {said}")
        return data
