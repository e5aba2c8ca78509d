"""A server around any `Policy`."""

from __future__ import annotations

import hmac
import json
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from askwise_client.errors import InputError
from askwise_client.policy import Policy
from askwise_client.service import Refusal, Service
from askwise_client.wire import MAX_MESSAGE, TOKEN_VARIABLE, is_loopback, read_secret

DEFAULT_PORT = 8470
_INPUTS = ("images", "feature_size", "pad_candidates")


class _Handler(BaseHTTPRequestHandler):
    server: PolicyServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 600
    wbufsize = -1

    def do_GET(self) -> None:
        service = self.server.service
        try:
            status, body = 200, json.dumps({**self._answer(service), **service.signature}).encode()
        except Refusal as refusal:
            status, body = refusal.status, json.dumps({"error": str(refusal)}).encode()
        except Exception as error:  # a user's policy can raise anything
            cause = error if type(error) is InputError else repr(error)
            status, body = 500, json.dumps({"error": f"the policy failed: {cause}"}).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if status != 200:  # the request may be unread
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def _answer(self, service: Service) -> dict[str, Any]:
        self._admit()
        if (self.command, self.path) == ("GET", "/policy"):
            return service.description
        if (self.command, self.path) == ("POST", "/reset"):
            return service.reset(self._request())
        if (self.command, self.path) == ("POST", "/infer"):
            return service.infer(self._request())
        raise Refusal(404, "this server has GET /policy, POST /reset and POST /infer.")

    def _admit(self) -> None:
        if token := self.server.token:
            if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {token}".encode()):
                raise Refusal(401, f"the token is missing or wrong. Set ${TOKEN_VARIABLE} to the server's.")
        elif not is_loopback(urlsplit(f"//{self.headers.get('Host', '')}").hostname or ""):
            raise Refusal(403, "without a token this server answers only as localhost.")  # and so to no web page

    def _request(self) -> Any:
        length = self.headers.get("Content-Length", "")
        if not self.headers.get("Content-Type", "").startswith("application/json") or not length.isdecimal():
            raise Refusal(400, "a request is application/json, with a Content-Length.")
        if len(length) > 12 or int(length) > MAX_MESSAGE:
            raise Refusal(413, f"a request may hold {MAX_MESSAGE >> 30} GiB. Lower --batch-size.")
        try:
            return json.loads(self.rfile.read(int(length)))
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"the request is not JSON: {error}") from None

    def log_message(self, *_: Any) -> None:
        """Clients are told of their own faults."""


class PolicyServer(ThreadingHTTPServer):
    """An HTTP server around a policy. Call `serve_forever()`, and give its `url` wherever a bundle's folder goes.

    Args:
        policy: Any `Policy`.
        model: A name for the model, which ties calibrations to it. Change it with the weights. By default it is the
            policy's fingerprint.
        host: The address to listen on. Any but loopback needs a token in $ASKWISE_POLICY_TOKEN.
        port: The port to listen on. 0 takes a free one.
        manifest: A bundle's manifest, or a dictionary with its `images`, `feature_size` or `pad_candidates`. These tell
            clients what to put in the made-up observations that check the policy.

    Example:
        >>> from askwise_client import Inference
        >>> class Undecided(Policy):
        ...     def reset(self, instruction):
        ...         return None
        ...
        ...     def infer(self, state, observation):
        ...         return Inference([0.0] * len(observation.candidates))
        >>> with PolicyServer(Undecided(), model="undecided-1", port=0) as server:
        ...     server.url.startswith("http://127.0.0.1:")
        True
    """

    def __init__(
        self,
        policy: Policy,
        model: str | None = None,
        host: str = "127.0.0.1",
        port: int = DEFAULT_PORT,
        manifest: Any = None,
    ) -> None:
        self.token = read_secret(TOKEN_VARIABLE)
        if not (self.token or is_loopback(host)):
            raise InputError(
                f"serving on {host!r} lets other machines in, so it needs a token. Set ${TOKEN_VARIABLE} "
                "to the same secret here and for each client."
            )
        if not isinstance(policy, Policy):
            raise InputError("the policy must be an instance of a subclass of Policy, with `reset` and `infer`.")
        policy = getattr(policy, "proposer", policy)  # of a loaded policy whose proposals vote: clients count them
        model = model or policy.fingerprint
        if not (model and isinstance(model, str)):
            raise InputError("the policy has no fingerprint, so give its model a name. Calibrations are tied to it.")
        keys = manifest.model_dump() if hasattr(manifest, "model_dump") else manifest or {}
        self.service = Service(policy, model, {key: keys.get(key) for key in _INPUTS})
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}.") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_port}"

    def handle_error(self, *_: Any) -> None:
        """Ignore the error, since the only one that gets here is a client that hung up."""
