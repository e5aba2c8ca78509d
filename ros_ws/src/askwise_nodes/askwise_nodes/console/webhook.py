"""Tells another program when a request has waited too long or a trip has failed."""

import json
import queue
import threading
import urllib.error
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from askwise.errors import InputError
from askwise_nodes.console.board import Board

_PATIENCE = 10.0  # seconds for one delivery
_BACKLOG = 100
_NO_FAULT = ("stopped", "world_ended", "cancelled", "aborted")  # the last two are a person's own doing


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and count as delivered."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Webhook:
    """Posts JSON from a thread of its own. The URL is often a secret, so it is never logged."""

    def __init__(self, url: str, after: float, board: Board, complain: Callable[[str], object]) -> None:
        try:
            usable = urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname
        except ValueError:
            usable = False
        if not usable:
            raise InputError("the parameter 'webhook' must be a URL that begins with http:// or https://.")
        self.fault = ""  # why the latest message was not delivered
        self._url, self._after, self._board, self._complain = url, after, board, complain
        self._told: set[tuple[str, str]] = set()
        self._outbox: queue.Queue[dict[str, Any]] = queue.Queue(_BACKLOG)
        threading.Thread(target=self._deliver, daemon=True).start()

    def check(self) -> None:
        news = self._news()
        for key, message in news.items():
            try:
                if key not in self._told:
                    self._outbox.put_nowait({"event": key[0], **message})
            except queue.Full:
                self._fail(f"{_BACKLOG} messages are already waiting")
        self._told = set(news)

    def _news(self) -> dict[tuple[str, str], dict[str, Any]]:
        """A chat service reads `text` as markup, so it holds our words and a ROS name alone. People's go beside it."""
        state, news = self._board.snapshot(), dict[tuple[str, str], dict[str, Any]]()

        def add(event: str, key: str, robot: str, text: str, **details: Any) -> None:
            news[event, key] = {"text": f"{'The robot' if robot == '/' else robot} {text}.", "robot": robot, **details}

        for request in state["requests"]:
            if request["waited"] >= self._after:
                details = {name: request[name] for name in ("run_id", "instruction", "reason")}
                text = f"has waited {request['waited']:.0f} s for help"
                add("waiting", request["id"], request["robot"], text, **details)
        for robot in state["robots"]:
            if robot["state"] == "lost" and robot["run_id"]:
                add("lost", robot["run_id"], robot["name"], "lost contact during a trip", run_id=robot["run_id"])
        for name, run, arrived in self._board.recent_endings():
            assert run.ended
            outcome, key = run.ended.outcome, run.info.run_id
            if outcome not in _NO_FAULT or (arrived is False and outcome in _NO_FAULT[:2]):
                how = "it did not arrive" if outcome in _NO_FAULT else outcome.replace("_", " ")
                details = {"instruction": run.info.instruction, "outcome": outcome, "reason": run.ended.message}
                add("failed", key, name, f"failed a trip: {how}", run_id=key, **details)
        return news

    def _deliver(self) -> None:
        opener = urllib.request.build_opener(_NoRedirects)
        while True:
            body = json.dumps(self._outbox.get()).encode()
            try:
                post = urllib.request.Request(self._url, body, {"Content-Type": "application/json"})
                opener.open(post, timeout=_PATIENCE).close()
                self.fault = ""
            except urllib.error.HTTPError as error:
                self._fail(f"it answered with status {error.code}")
            except (OSError, HTTPException, ValueError) as error:
                cause = getattr(error, "reason", error)
                self._fail(getattr(cause, "strerror", None) or type(cause).__name__)

    def _fail(self, why: str) -> None:
        self.fault = f"a message to the webhook was lost: {why}"
        self._complain(self.fault)
