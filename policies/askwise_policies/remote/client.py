"""A policy that a server runs. Its states stay there, and are known here by their names."""

import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

from askwise.distribution import as_row
from askwise.errors import InputError
from askwise_client.proposals import Proposals
from askwise_client.wire import TOKEN_VARIABLE, observation_json, read_secret
from askwise_policies.observation import Observation
from askwise_policies.policy import Inference, Policy
from askwise_policies.remote import protocol
from askwise_policies.remote.connection import Connection
from askwise_policies.remote.specs import RemoteSpec

S = TypeVar("S", bound=protocol.Signed)
_GREETING = 10.0  # seconds; it runs no model


class _State:
    """Once nothing here refers to it, the next request lets the server drop it."""

    def __init__(self, name: str, instance: str, unused: deque[tuple[str, str]]) -> None:
        self.name, self.instance, self._unused = name, instance, unused

    def __del__(self) -> None:
        self._unused.append((self.instance, self.name))


def describe(spec: RemoteSpec) -> protocol.Description:
    """Ask the server that `spec` names for the description of its policy."""
    server = Connection(spec.url, read_secret(TOKEN_VARIABLE))
    reply = server.send("/policy", None, min(spec.timeout, _GREETING))
    if reply.status == 404:
        raise InputError(
            f"the server at {server.url} serves no Askwise policy. A language model's endpoint goes in a manifest."
        )
    description = server.read(reply, protocol.Description)
    if spec.model not in (None, description.model):
        raise InputError(f"the server at {server.url} runs {description.model!r}, and not {spec.model!r}.")
    return description


class RemotePolicy(Policy):
    """A policy that runs on a server which speaks our protocol.

    When the server restarts, the episodes under way fail. New ones run if the model is still the same.

    Args:
        spec: The server's address, and how long to wait for it.
    """

    def __init__(self, spec: RemoteSpec) -> None:
        about = describe(spec)
        self._spec = spec
        self.fingerprint, self.action_space, self.forks = about.model, about.action_space, about.forks
        self.provider, self.precision = about.provider, about.precision
        self.voting = about.voting
        self.training_scenes = frozenset(about.training_scenes)
        self._server, self._timeout = Connection(spec.url, read_secret(TOKEN_VARIABLE)), spec.timeout
        self._instance, self._unused = about.instance, deque[tuple[str, str]]()
        weakref.finalize(self, _release_last, self._server, self._unused)

    def reset(self, instruction: str) -> _State:
        return self.reset_batch([instruction])[0]

    def infer(self, state: _State, observation: Observation) -> Inference | Proposals:
        return self.infer_batch([state], [observation])[0]

    def reset_batch(self, instructions: Sequence[str]) -> list[_State]:
        reply = self._call("/reset", {"instructions": list(instructions)}, len(instructions), protocol.ResetReply)
        self._check_count(len(reply.states), len(instructions))
        return [_State(name, reply.instance, self._unused) for name in reply.states]

    def infer_batch(self, states: Sequence[_State], observations: Sequence[Observation]) -> list[Any]:
        steps = [
            {"state": state.name, "observation": observation_json(seen)}
            for state, seen in zip(states, observations, strict=True)
        ]
        kind: Any = protocol.ProposalsReply if self.voting else protocol.InferReply
        reply = self._call("/infer", {"steps": steps}, len(steps), kind)
        if any(state.instance != reply.instance for state in states):
            raise InputError(f"the server at {self._server.url} was restarted, and has lost the episode's memory.")
        self._check_count(len(reply.results), len(steps))
        return [self._answer(one, _State(one["state"], reply.instance, self._unused)) for one in reply.results]

    def _answer(self, result: dict[str, Any], state: _State) -> Inference | Proposals:
        if self.voting:
            return Proposals(result["proposals"], state, result.get("values"), result.get("doubt"))
        return Inference(as_row(result["logits"]), state, result.get("candidates"))

    def _call(self, path: str, request: dict[str, Any], count: int, kind: type[S]) -> S:
        unused = [self._unused.popleft() for _ in range(len(self._unused))]
        request["release"] = [name for instance, name in unused if instance == self._instance]
        reply = self._server.read(self._server.send(path, request, self._timeout * (9 + count) / 10), kind)
        if reply.model != self.fingerprint:
            raise InputError(
                f"the server at {self._server.url} now runs {reply.model!r}, and no longer {self.fingerprint!r}."
            )
        if reply.instance != self._instance and describe(self._spec).voting != self.voting:
            raise InputError(f"the server at {self._server.url} was restarted with another way of voting.")
        self._instance = reply.instance
        return reply

    def _check_count(self, given: int, asked: int) -> None:
        if given != asked:
            raise InputError(f"the server at {self._server.url} gave {given} results for {asked} episodes.")


def _release_last(server: Connection, unused: deque[tuple[str, str]]) -> None:
    if unused:
        newest = unused[-1][0]
        with suppress(InputError):
            names = [name for instance, name in list(unused) if instance == newest]
            server.send("/reset", {"instructions": [], "release": names}, 1.0)
