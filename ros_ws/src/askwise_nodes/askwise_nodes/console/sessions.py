"""The browsers that have given the token."""

import hashlib
import hmac
import secrets
from contextlib import suppress
from pathlib import Path

from askwise.errors import InputError
from askwise.journal.privacy import write_private

_MOST = 256


class Sessions:
    """With a `file` they outlive a restart. It holds only digests under the token, so a new token ends them all."""

    def __init__(self, token: str, file: Path | None = None) -> None:
        self._token = token.encode()
        self._file = file
        self._digests: list[str] = []
        with suppress(OSError):
            self._digests = file.read_text(errors="replace").split() if file else []

    def __contains__(self, cookie: str) -> bool:
        return self._digest(cookie) in self._digests

    def begin(self) -> str:
        """Gives the cookie."""
        cookie = secrets.token_hex(16)
        self._keep([*self._digests, self._digest(cookie)][-_MOST:])
        return cookie

    def end(self, cookie: str) -> None:
        self._keep([digest for digest in self._digests if digest != self._digest(cookie)])

    def _digest(self, cookie: str) -> str:
        return hmac.new(self._token, cookie.encode(errors="replace"), hashlib.sha256).hexdigest()

    def _keep(self, digests: list[str]) -> None:
        self._digests = digests
        if self._file is None:
            return
        try:
            write_private(self._file, "\n".join(digests).encode())
        except InputError:  # as on a full disk. The old list must not bring an ended session back
            with suppress(OSError):
                self._file.unlink()
