"""The calls of the protocol, around one policy. The states of its episodes are kept here, by name."""

from __future__ import annotations

import math
import threading
import time
import uuid
from collections import OrderedDict
from dataclasses import asdict
from itertools import count
from typing import Any, Sequence

from askwise_client import wire
from askwise_client.distribution import as_row, from_logits
from askwise_client.errors import InputError
from askwise_client.policy import Inference, Policy
from askwise_client.proposals import Ballot, Proposals, checked_proposals

_KEPT = 24 * 3600.0  # seconds for which a state outlives its last use, in case its client died


class Refusal(Exception):
    """A request that is not carried out, with the HTTP `status` and the `message` of its reply."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Service:
    """Answers the protocol's calls for one policy, one call at a time.

    Args:
        policy: The policy to run.
        model: The name that every reply gives for it.
        inputs: The keys of the description that shape made-up observations.
    """

    def __init__(self, policy: Policy, model: str, inputs: dict[str, Any]) -> None:
        self._instance = uuid.uuid4().hex[:16]
        self.signature = {"model": model, "instance": self._instance}
        self.description = {
            "protocol": 1,
            "forks": bool(policy.forks),
            "action_space": policy.action_space,
            "training_scenes": sorted(policy.training_scenes),
            "provider": policy.provider,
            "precision": policy.precision,
            "voting": asdict(policy.voting) if policy.voting else None,
            **inputs,
        }
        self.states: OrderedDict[str, tuple[float, Any]] = OrderedDict()  # by their last use
        self._policy = policy
        self._numbers = count()
        self._lock = threading.Lock()

    def reset(self, request: Any) -> dict[str, Any]:
        """Answer a `request` to POST /reset."""
        try:
            instructions = wire.texts(request, "instructions")
            release = wire.texts(request, "release", [])
        except ValueError as error:
            raise Refusal(400, f"the request: {error}") from None
        with self._lock:
            self._drop(release)
            return {"states": self._keep(self._policy.reset_batch(instructions) if instructions else [])}

    def infer(self, request: Any) -> dict[str, Any]:
        """Answer a `request` to POST /infer."""
        try:
            steps = wire.member(request, "steps", list)
            names = [wire.member(step, "state", str) for step in steps]
            observations = [wire.observation_from_json(wire.member(step, "observation", dict)) for step in steps]
            release = wire.texts(request, "release", [])
        except ValueError as error:
            raise Refusal(400, f"the request: {error}") from None
        with self._lock:
            self._drop(release)
            states = [self._use(name) for name in names]
            answers = self._policy.infer_batch(states, observations) if states else []
            results = [self._result(answer) for answer in answers]
            for result, name in zip(results, self._keep([answer.state for answer in answers])):
                result["state"] = name
            return {"results": results}

    def _result(self, answer: Any) -> dict[str, Any]:
        if self._policy.voting:
            proposals, _, values, doubt = checked_proposals(answer, self._policy.voting)
            return {"proposals": proposals, "values": values, "doubt": doubt}
        if not isinstance(answer, (Inference, Proposals)):
            raise InputError(f"`infer` must return Inference(logits, state), not {type(answer).__name__}.")
        logits = as_row(answer.logits)
        assert isinstance(answer, Inference)
        if isinstance(answer.candidates, Ballot):
            raise InputError("votes are counted by the client. Serve the policy that gives the proposals.")
        if not logits.max() < math.inf:
            from_logits(logits[None])  # raises, where JSON's null would pass for a mask
        result: dict[str, Any] = {"logits": [None if value == -math.inf else value for value in logits.tolist()]}
        if answer.candidates is not None:
            result["candidates"] = [*map(wire.candidate_json, answer.candidates)]
        return result

    def _keep(self, states: Sequence[Any]) -> list[str]:
        if states and not self._policy.forks:
            self.states.clear()
        names = [f"{self._instance}/{next(self._numbers)}" for _ in states]
        self.states.update((name, (time.monotonic(), state)) for name, state in zip(names, states))
        return names

    def _use(self, name: str) -> Any:
        if name not in self.states:
            if not name.startswith(self._instance):
                raise Refusal(410, "the server was restarted, and has lost the episode's memory.")
            if not self._policy.forks:
                raise Refusal(410, "this model runs one episode at a time, and another client has begun one.")
            raise Refusal(410, "the episode was idle for a day, and its memory was dropped.")
        state = self.states.pop(name)[1]
        self.states[name] = time.monotonic(), state
        return state

    def _drop(self, names: Sequence[str]) -> None:
        for name in names:
            self.states.pop(name, None)
        while self.states and next(iter(self.states.values()))[0] < time.monotonic() - _KEPT:
            self.states.popitem(last=False)
