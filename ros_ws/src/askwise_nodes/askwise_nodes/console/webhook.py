"""Passes the calls for a person on to a chat service, or to a program of the owner's."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

from askwise.errors import InputError, import_extra
from askwise_nodes.console.calls import Call

_PATIENCE = 10.0  # seconds for one delivery
_BACKLOG = 100
_RETRIES = (5.0, 30.0, 120.0)  # seconds before each. After a power cut, the network may come back later than we do
_START_UP = 30.0  # seconds that the robots get to appear, at least


class Webhook:
    """Sends from a thread of its own. The URL is often a secret, so it is never logged.

    Apprise reaches the services that it knows by their address. Any other http or https address gets our own JSON.
    """

    def __init__(
        self,
        url: str,
        after: float,
        complain: Callable[[str], object],
        clock: Callable[[], float] = time.monotonic,
        retries: Sequence[float] = _RETRIES,
    ) -> None:
        self.fault = ""  # why the latest message was not delivered
        self._url = url.strip()
        self._after = after
        self._complain = complain
        self._clock = clock
        self._retries = retries
        self._requests = import_extra("requests", "console")
        self._service = import_extra("apprise", "console").Apprise.instantiate(self._url)
        if self._service is None and not _is_web_address(self._url):
            raise InputError(
                "the parameter 'webhook' must be a URL that begins with http:// or https://, or one that Apprise knows."
            )
        self._first_seen: dict[str, float] = {}
        self._told: set[str] = set()
        self._outbox: queue.Queue[dict[str, Any]] = queue.Queue(_BACKLOG)
        threading.Thread(target=self._deliver, daemon=True).start()

    def check(self, calls: Sequence[Call]) -> None:
        """Each of `calls` is sent once, when it is due."""
        now = self._clock()
        self._first_seen = {call.key: self._first_seen.get(call.key, now) for call in calls}
        self._told &= self._first_seen.keys()
        for call in calls:
            waited = now - self._first_seen[call.key] if call.waited is None else call.waited
            delay = max(self._after, _START_UP) if call.event == "absent" else self._after
            if call.key in self._told or not (call.urgent or waited >= delay):
                continue
            self._told.add(call.key)
            try:
                self._outbox.put_nowait({"event": call.event, "text": call.text, "robot": call.robot, **call.details})
            except queue.Full:
                self._fail(f"{_BACKLOG} messages are already waiting")

    def _deliver(self) -> None:
        while True:
            message = self._outbox.get()
            fault = self._send(message)
            for delay in self._retries:
                if not fault:
                    break
                self.fault = f"a message to the webhook will be tried again: {fault}"
                time.sleep(delay)
                fault = self._send(message)
            if fault:
                self._fail(fault)
            else:
                self.fault = ""

    def _send(self, message: dict[str, Any]) -> str:
        """Why it was not delivered; empty if it was."""
        try:
            if self._service is not None:
                sent = self._service.notify(body=message["text"])
                return "" if sent else f"{self._service.service_name} refused it, or could not be reached"
            # A redirect would turn the POST into a GET, and count as delivered.
            reply = self._requests.post(self._url, json=message, timeout=_PATIENCE, allow_redirects=False, stream=True)
        except Exception as error:  # its text may hold the URL, and this thread must outlive any plug-in's fault
            return f"it could not be reached ({type(error).__name__})"
        reply.close()
        return "" if reply.status_code < 300 else f"it answered with status {reply.status_code}"

    def _fail(self, why: str) -> None:
        self.fault = f"a message to the webhook was lost: {why}"
        self._complain(self.fault)


def _is_web_address(url: str) -> bool:
    try:
        return urlsplit(url).scheme in ("http", "https") and bool(urlsplit(url).hostname)
    except ValueError:
        return False
