"""The navigator's way to its policy: on a thread of this process, or over `action_scores`."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from askwise_msgs import msg
from rclpy.node import Node

from askwise.errors import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import candidate_from_message
from askwise_nodes.plumbing.worker import Worker
from askwise_policies import Inference, Observation, Policy

Failed = Callable[[Exception], None]


class Scored(NamedTuple):
    inference: Inference
    seconds: float  # that the policy took
    fingerprint: str = ""  # as an external policy gives it


class PolicyLink(Protocol):
    """Every call returns promptly. Its callback comes on the node's executor: at once, later or never."""

    silence: str  # what to add to the message of a time-out

    def reset(self, instruction: str, done: Callable[[Any], None], failed: Failed) -> None: ...

    def infer(
        self, state: Any, observation_id: str, observation: Observation, done: Callable[[Scored], None], failed: Failed
    ) -> None: ...

    def close(self) -> None: ...


class LocalPolicy:
    silence = ""

    def __init__(self, node: Node, policy: Policy) -> None:
        self._policy, self._worker = policy, Worker(node)

    def reset(self, instruction: str, done: Callable[[Any], None], failed: Failed) -> None:
        self._worker.submit(lambda: self._policy.reset(instruction), done, failed)

    def infer(
        self, state: Any, observation_id: str, observation: Observation, done: Callable[[Scored], None], failed: Failed
    ) -> None:
        def job() -> Scored:
            began = time.perf_counter()
            return Scored(self._policy.infer(state, observation), time.perf_counter() - began)

        self._worker.submit(job, done, failed)

    def close(self) -> None:
        self._worker.close()


class ExternalPolicy:
    """The policy reads `observation` itself, so its scores can get here before the observation does."""

    silence = "no scores on action_scores came from the external policy"

    def __init__(self, node: Node) -> None:
        self._node = node
        self._early: msg.ActionScores | None = None
        self._waiting: tuple[str, float, Callable[[Scored], None], Failed] | None = None
        self._begin: Callable[[Any], None] | None = None
        self._subscription = node.create_subscription(msg.ActionScores, "action_scores", self._on_scores, qos.EXCHANGE)
        self._search = node.create_timer(0.1, self._look_for_policy)
        self._search.cancel()

    def reset(self, instruction: str, done: Callable[[Any], None], failed: Failed) -> None:
        self._begin, self._waiting = done, None
        self._search.reset()
        self._look_for_policy()

    def _look_for_policy(self) -> None:
        """A policy that is still loading would miss the first observation."""
        if self._begin and self._node.count_publishers(self._subscription.topic_name):
            begin, self._begin = self._begin, None
            self._search.cancel()
            begin(None)

    def infer(
        self, state: Any, observation_id: str, observation: Observation, done: Callable[[Scored], None], failed: Failed
    ) -> None:
        early, self._early, self._waiting = self._early, None, (observation_id, time.perf_counter(), done, failed)
        if early is not None:
            self._on_scores(early)

    def _on_scores(self, scores: msg.ActionScores) -> None:
        if self._waiting is None or scores.observation_id != self._waiting[0]:
            self._early = scores
            return
        (_, began, done, failed), self._waiting = self._waiting, None
        try:
            if scores.error:
                raise InputError(scores.error)
            candidates = tuple(map(candidate_from_message, scores.candidates)) or None
        except InputError as error:
            failed(error)
        else:
            done(Scored(Inference(scores.logits, None, candidates), time.perf_counter() - began, scores.policy))

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)
        self._node.destroy_timer(self._search)
