"""A server around any `Policy`."""

import hmac
import ipaddress
import socket
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json, to_json

from askwise.distribution import as_row, from_logits
from askwise.errors import InputError
from askwise.io import limits
from askwise.io.files import validate
from askwise_policies.bundles.manifest import Manifest
from askwise_policies.policy import Policy
from askwise_policies.remote import protocol
from askwise_policies.remote.connection import MAX_MESSAGE, read_secret

DEFAULT_PORT = 8470
_KEPT = 24 * 3600.0  # seconds for which a state outlives its last use, in case its client died


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Service:
    """The protocol's two calls. One runs at a time."""

    def __init__(self, policy: Policy, description: protocol.Description) -> None:
        self.description, self.signature = description, description.model_dump(include={"model", "instance"})
        self.states: OrderedDict[str, tuple[float, Any]] = OrderedDict()  # by their last use
        self._policy, self._numbers, self._lock = policy, count(), threading.Lock()

    def reset(self, request: protocol.ResetRequest) -> dict[str, Any]:
        with self._lock:
            self._drop(request.release)
            states = self._policy.reset_batch(request.instructions) if request.instructions else []
            return {"states": self._keep(states)}

    def infer(self, request: protocol.InferRequest) -> dict[str, Any]:
        with self._lock:
            self._drop(request.release)
            states = [self._use(step["state"]) for step in request.steps]
            observations: list[Any] = [step["observation"] for step in request.steps]
            inferences = self._policy.infer_batch(states, observations) if states else []
            results: list[dict[str, Any]] = []
            for inference, name in zip(inferences, self._keep([one.state for one in inferences]), strict=True):
                if not (logits := as_row(inference.logits)).max() < float("inf"):
                    from_logits(logits[None])  # raises, where JSON's null would pass for a mask
                results.append({"logits": logits.tolist(), "state": name})
                if inference.candidates is not None:
                    results[-1]["candidates"] = [*map(protocol.candidate_json, inference.candidates)]
            return {"results": results}

    def _keep(self, states: Sequence[Any]) -> list[str]:
        if states and not self._policy.forks:
            self.states.clear()
        names = [f"{self.description.instance}/{next(self._numbers)}" for _ in states]
        self.states.update((name, (time.monotonic(), state)) for name, state in zip(names, states, strict=True))
        return names

    def _use(self, name: str) -> Any:
        if name not in self.states:
            if not name.startswith(self.description.instance):
                raise _Refusal(410, "the server was restarted, and has lost the episode's memory.")
            if not self._policy.forks:
                raise _Refusal(410, "this model runs one episode at a time, and another client has begun one.")
            raise _Refusal(410, "the episode was idle for a day, and its memory was dropped.")
        state = self.states.pop(name)[1]
        self.states[name] = time.monotonic(), state
        return state

    def _drop(self, names: Sequence[str]) -> None:
        for name in names:
            self.states.pop(name, None)
        while self.states and next(iter(self.states.values()))[0] < time.monotonic() - _KEPT:
            self.states.popitem(last=False)


class _Handler(BaseHTTPRequestHandler):
    server: "PolicyServer"
    protocol_version, disable_nagle_algorithm, timeout, wbufsize = "HTTP/1.1", True, 600, -1

    def do_GET(self) -> None:
        service = self.server.service
        try:
            status, content = 200, self._answer(service) | service.signature
        except _Refusal as refusal:
            status, content = refusal.status, {"error": str(refusal)}
        except Exception as error:  # a user's policy can raise anything
            status, content = (
                500,
                {"error": f"the policy failed: {error if type(error) is InputError else repr(error)}"},
            )
        body = to_json(content, inf_nan_mode="null")
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if status != 200:  # the request may be unread
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def _answer(self, service: _Service) -> dict[str, Any]:
        self._admit()
        if (self.command, self.path) == ("GET", "/policy"):
            return service.description.model_dump()
        if (self.command, self.path) == ("POST", "/reset"):
            return service.reset(self._request(protocol.ResetRequest))
        if (self.command, self.path) == ("POST", "/infer"):
            return service.infer(self._request(protocol.InferRequest))
        raise _Refusal(404, "this server has GET /policy, POST /reset and POST /infer.")

    def _admit(self) -> None:
        if token := self.server.token:
            if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {token}".encode()):
                raise _Refusal(401, f"the token is missing or wrong. Set ${protocol.TOKEN_VARIABLE} to the server's.")
        elif not _loopback(urlsplit(f"//{self.headers.get('Host', '')}").hostname or ""):
            raise _Refusal(403, "without a token this server answers only as localhost.")  # and so to no web page

    def _request(self, kind: Any) -> Any:
        length = self.headers.get("Content-Length", "")
        if not self.headers.get("Content-Type", "").startswith("application/json") or not length.isdecimal():
            raise _Refusal(400, "a request is application/json, with a Content-Length.")
        if len(length) > 12 or int(length) > MAX_MESSAGE:
            raise _Refusal(413, f"a request may hold {limits.size(MAX_MESSAGE)}. Lower --batch-size.")
        try:
            return validate(kind, from_json(self.rfile.read(int(length))), "the request")
        except ValueError as error:
            raise _Refusal(400, str(error)) from None

    def log_message(self, *_: Any) -> None:
        """Clients are told of their own faults."""


class PolicyServer(ThreadingHTTPServer):
    """Serves `policy` from `serve_forever()` on. Port 0 takes a free one, and `url` says which.

    `model` names it, and so ties calibrations to it: change the name with the weights. By default it is the policy's
    fingerprint. Any `host` but loopback needs a token in $ASKWISE_POLICY_TOKEN. A bundle's `manifest` tells clients
    which pictures and features to put in the made-up observations that check it.
    """

    def __init__(
        self,
        policy: Policy,
        model: str | None = None,
        host: str = "127.0.0.1",
        port: int = DEFAULT_PORT,
        manifest: Manifest | None = None,
    ) -> None:
        self.token = read_secret(protocol.TOKEN_VARIABLE)
        if not (self.token or _loopback(host)):
            raise InputError(
                f"serving on {host!r} lets other machines in, so it needs a token. Set ${protocol.TOKEN_VARIABLE} "
                "to the same secret here and for each client."
            )
        if not (model := model or policy.fingerprint):
            raise InputError("the policy has no fingerprint, so give its model a name. Calibrations are tied to it.")
        about = {"protocol": 1, "model": model, "instance": uuid.uuid4().hex[:16], "forks": policy.forks}
        about |= {"action_space": policy.action_space, "training_scenes": sorted(policy.training_scenes)}
        about |= {"provider": policy.provider, "precision": policy.precision}
        about |= manifest.model_dump(include={"images", "feature_size", "pad_candidates"}) if manifest else {}
        self.service = _Service(policy, validate(protocol.Description, about, "the policy"))
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}.") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_port}"

    def handle_error(self, *_: Any) -> None:
        """All that gets here is a client that hung up."""


def _loopback(host: str) -> bool:
    try:
        return host in ("localhost", "127.0.0.1") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
