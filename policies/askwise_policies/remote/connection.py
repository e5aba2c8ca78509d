"""JSON over HTTP, with connections that are kept and waits that are bounded."""

import os
import selectors
import time
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from askwise.errors import InputError
from askwise.io import limits
from askwise.io.files import validate

M = TypeVar("M", bound=BaseModel)
MAX_MESSAGE = 1 << 30  # bytes; a batch of panoramas fits
_QUOTED = 300  # characters of a server's own error


class Unanswered(InputError):
    """The server is dead, slow or hung up."""


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: str | None


def check_url(url: str) -> str:
    """The messages do not quote it, since it may hold a secret."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isascii() or not url.isprintable() or " " in url:
        raise InputError("the server's address must look like http://HOST:PORT or https://HOST/PATH.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError("the server's address must hold no password and no query. Secrets come from the environment.")
    return url.rstrip("/")


def read_secret(variable: str) -> str:
    secret = os.environ.get(variable, "").strip()
    if not (secret.isascii() and secret.isprintable()):
        raise InputError(f"${variable} holds characters that cannot be sent in an HTTP header.")
    return secret


class Connection:
    """Several threads may share it. It follows no redirect, so the `secret` goes to `url` alone."""

    def __init__(self, url: str, secret: str = "") -> None:
        self.url, self._secret = check_url(url), secret
        self._parts = urlsplit(self.url)
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {secret}"} if secret else {})
        self._idle: list[HTTPConnection] = []

    def __del__(self) -> None:
        for link in getattr(self, "_idle", ()):
            link.close()

    def send(self, path: str, content: Any, seconds: float) -> Reply:
        """A POST, or without `content` a GET."""
        link, deadline = self._link(), time.monotonic() + seconds
        try:
            link.timeout = seconds
            if link.sock is None:
                link.connect()
            channel = link.sock
            channel.settimeout(seconds)
            body = None if content is None else to_json(content, inf_nan_mode="null")
            link.request("GET" if body is None else "POST", self._parts.path + path, body, self._headers)
            with link.getresponse() as response:
                received = bytearray()
                while part := response.read1(1 << 20):
                    received += part
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    if len(received) > MAX_MESSAGE:
                        raise HTTPException(f"the reply is longer than {limits.size(MAX_MESSAGE)}")
                if response.length:
                    raise HTTPException("the reply was cut short")
        except (OSError, HTTPException) as error:
            link.close()
            if isinstance(error, TimeoutError):
                raise Unanswered(f"the server at {self.url} did not answer within {seconds:g} s.") from None
            cause = self.quote(getattr(error, "strerror", None) or str(error))
            raise Unanswered(f"the server at {self.url} does not answer ({cause}). Check that it runs.") from None
        self._idle.append(link)
        return Reply(response.status, bytes(received), response.getheader("Retry-After"))

    def _link(self) -> HTTPConnection:
        try:
            link = self._idle.pop()
        except IndexError:
            kind = HTTPSConnection if self._parts.scheme == "https" else HTTPConnection
            return kind(self._parts.netloc)
        if link.sock:
            with getattr(selectors, "PollSelector", selectors.SelectSelector)() as watch:
                watch.register(link.sock, selectors.EVENT_READ)
                if watch.select(0):  # the server has closed it meanwhile
                    link.close()
        return link

    def read(self, reply: Reply, kind: type[M]) -> M:
        if reply.status != 200:
            raise self.refusal(reply)
        malformed = f"the server at {self.url} gave a malformed reply"
        try:
            return validate(kind, from_json(reply.body), malformed)
        except InputError as error:
            raise InputError(self.redact(str(error))) from None
        except ValueError:
            raise InputError(f"{malformed}, which is not JSON: {self._text(reply)!r}") from None

    def refusal(self, reply: Reply) -> InputError:
        try:
            error = from_json(reply.body)["error"]
            said = self.quote(str(error["message"] if isinstance(error, dict) else error))
        except (ValueError, KeyError, TypeError):
            said = self._text(reply)
        return InputError(f"the server at {self.url} answered with status {reply.status}: {said}")

    def redact(self, text: str) -> str:
        return text.replace(self._secret, "<secret>") if self._secret else text

    def quote(self, text: str) -> str:
        return " ".join(self.redact(text).split())[:_QUOTED]

    def _text(self, reply: Reply) -> str:
        return self.quote(reply.body[: 1 << 16].decode(errors="replace"))
