"""JSON over HTTP, with connections that are kept and waits that are bounded."""

import time
from http.client import IncompleteRead
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from askwise.errors import InputError
from askwise.io import limits
from askwise.io.files import validate
from askwise_client.wire import MAX_MESSAGE, is_loopback

M = TypeVar("M", bound=BaseModel)
_KEPT = 32  # idle connections
_QUOTED = 300  # characters of a server's own error


class Unanswered(InputError):
    """The server is dead, is too slow, or hung up."""


class Reply(NamedTuple):
    """An HTTP reply: its status, its body and its Retry-After header."""

    status: int
    body: bytes
    retry_after: str | None


def unanswered(url: str, error: BaseException, seconds: float) -> Unanswered:
    """Return the error for a server at `url` whose socket raised `error`. It had these `seconds` to answer."""
    if isinstance(error, TimeoutError):
        return Unanswered(f"the server at {url} did not answer within {seconds:g} s.")
    cause = " ".join((getattr(error, "strerror", None) or str(error)).split())[:_QUOTED]
    return Unanswered(f"the server at {url} does not answer ({cause}). Check that it runs.")


def check_url(url: str, schemes: tuple[str, ...] = ("http", "https")) -> str:
    """Check that `url` has one of these `schemes`, and return it. No message quotes it, as it may hold a secret."""
    try:
        parts = urlsplit(url)
        usable = (
            parts.scheme in schemes and parts.hostname and parts.port != 0 and (parts.port or parts.scheme != "tcp")
        )
    except ValueError:
        usable = False
    if not usable or not url.isascii() or not url.isprintable() or " " in url:
        raise InputError(f"the server's address must look like {' or '.join(f'{one}://HOST:PORT' for one in schemes)}.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError("the server's address must hold no password and no query. Secrets come from the environment.")
    return url.rstrip("/")


def proxy_for(url: str) -> str | None:
    """Return the proxy that $HTTPS_PROXY, $HTTP_PROXY and $NO_PROXY name for `url`. Loopback never has one."""
    parts = urlsplit(url)
    if is_loopback(parts.hostname or "") or proxy_bypass(parts.netloc):
        return None
    proxy = getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _pools(proxy: str | None, **settings: Any) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager(**settings)
    try:
        parts = urllib3.util.parse_url(proxy)
        login = urllib3.make_headers(proxy_basic_auth=unquote(parts.auth)) if parts.auth else None
        return urllib3.ProxyManager(parts._replace(auth=None).url, proxy_headers=login, **settings)
    except ValueError:  # not quoted, since it may hold a password
        raise InputError(
            "the proxy in $HTTPS_PROXY or $HTTP_PROXY must look like http://HOST:PORT. "
            "To reach the server without it, name the server in $NO_PROXY."
        ) from None


class Connection:
    """JSON requests to one server. Several threads may share it.

    Args:
        url: The server's address.
        secret: A bearer token. No redirect is followed, so it goes to `url` alone.
    """

    def __init__(self, url: str, secret: str = "") -> None:
        self.url = check_url(url)
        self._secret = secret
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {secret}"} if secret else {})
        self._pool = _pools(proxy_for(self.url), maxsize=_KEPT, retries=False, headers=headers)

    def send(self, path: str, content: Any, seconds: float) -> Reply:
        """POST `content` to `path`, or GET `path` if there is none. Wait at most these `seconds`."""
        deadline = time.monotonic() + seconds
        method, body = ("GET", None) if content is None else ("POST", to_json(content, inf_nan_mode="null"))
        try:
            response = self._pool.urlopen(
                method, self.url + path, body=body, redirect=False, timeout=seconds, preload_content=False
            )
            received = self._body(response, deadline)
        except (OSError, urllib3.exceptions.HTTPError) as error:
            raise self._unanswered(error, seconds) from None
        return Reply(response.status, received, response.headers.get("Retry-After"))

    def _body(self, response: urllib3.BaseHTTPResponse, deadline: float) -> bytes:
        """In parts, so that a reply that trickles or never ends is given up too."""
        received = bytearray()
        while part := response.read1(1 << 20, decode_content=False):
            received += part
            if time.monotonic() > deadline:
                response.close()
                raise TimeoutError
            if len(received) > MAX_MESSAGE:
                response.close()
                raise OSError(f"the reply is longer than {limits.size(MAX_MESSAGE)}")
        response.release_conn()
        return bytes(received)

    def _unanswered(self, error: BaseException, seconds: float) -> Unanswered:
        if any(isinstance(part, IncompleteRead) for part in error.args):
            error = OSError("the reply was cut short")
        while error.__cause__ or error.__context__:  # urllib3 wraps what the socket raised
            error = error.__cause__ or error.__context__ or error
        if isinstance(error, TimeoutError):
            return Unanswered(f"the server at {self.url} did not answer within {seconds:g} s.")
        cause = self.quote(getattr(error, "strerror", None) or str(error))
        mend = "Check that it runs."
        if self._pool.proxy:
            mend = f"It is reached through the proxy at {self._pool.proxy.netloc}, unless $NO_PROXY names it."
        return Unanswered(f"the server at {self.url} does not answer ({cause}). {mend}")

    def read(self, reply: Reply, kind: type[M]) -> M:
        """Return the body of `reply` as a `kind`. Raise `InputError` if it is a failure, or is malformed."""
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
        """Return the error for a failed `reply`, with the server's own words."""
        try:
            error = from_json(reply.body)["error"]
            said = self.quote(str(error["message"] if isinstance(error, dict) else error))
        except (ValueError, KeyError, TypeError):
            said = self._text(reply)
        return InputError(f"the server at {self.url} answered with status {reply.status}: {said}")

    def redact(self, text: str) -> str:
        """Return `text` without the secret."""
        return text.replace(self._secret, "<secret>") if self._secret else text

    def quote(self, text: str) -> str:
        """Return `text` as a message may quote it: short, on one line, and without the secret."""
        return " ".join(self.redact(text).split())[:_QUOTED]

    def _text(self, reply: Reply) -> str:
        return self.quote(reply.body[: 1 << 16].decode(errors="replace"))
