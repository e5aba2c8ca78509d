"""Who may talk to the console."""

import hmac
import ipaddress
import socket
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from askwise.errors import InputError
from askwise_nodes.console.sessions import Sessions

_SHORTEST_TOKEN = 16


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"


class Access:
    """`host` is where the server listens, and `names` are further names under which people reach it.

    `file` keeps who is signed in across a restart.
    """

    def __init__(self, host: str, token: str = "", names: Iterable[str] = (), file: Path | None = None) -> None:
        token = token.strip()  # a pasted one often ends in a space or a line break
        self._names = {name.strip().lower() for name in names if name.strip()}
        self._local = is_loopback(host)
        if not token and not (self._local and all(map(is_loopback, self._names))):
            raise InputError(
                f"the console would be open to other machines (host {host!r}), so it needs a token. Set the "
                "parameter 'token' or ASKWISE_CONSOLE_TOKEN, for example to the output of `openssl rand -hex 16`."
            )
        if token and len(token) < _SHORTEST_TOKEN:
            raise InputError(f"the console's token is too easy to guess. Give it {_SHORTEST_TOKEN} characters or more.")
        if not self._local:
            machine = socket.gethostname().lower()
            self._names |= {host.lower(), machine, f"{machine}.local"}
        self._token, self.locked = token, bool(token)
        self.sessions = Sessions(token, file if token else None)

    def knows_host(self, header: str) -> bool:
        """A foreign name that resolves to us is DNS rebinding. An address cannot be rebound."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        return bool(name) and (is_loopback(name) or name in self._names or (not self._local and bool(_address(name))))

    def same_origin(self, origin: str | None, host: str) -> bool:
        """Browsers name the origin of every cross-site request that can act or read; other clients name none."""
        return origin is None or origin.lower() in (f"http://{host}".lower(), f"https://{host}".lower())

    def admits(self, token: str = "", session: str = "") -> bool:
        return not self._token or _same(token.strip(), self._token) or session in self.sessions


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())
