"""The errors and the warning that Askwise raises on purpose."""

import importlib
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from askwise_client.errors import AskwiseWarning as AskwiseWarning
from askwise_client.errors import InputError as InputError
from askwise_client.errors import warn as warn


class Caution(str):
    """A warning's text that carries its code, to be raised later and kept with a result."""

    code: str

    def __new__(cls, message: str, code: str = "") -> "Caution":
        made = super().__new__(cls, message)
        made.code = code
        return made


class Cautions(list[str]):
    """Warnings that are collected during a computation, and raised together at its end."""

    def add(self, message: str, code: str) -> None:
        """Collect a warning. Programs match its `code`."""
        self.append(Caution(message, code))

    def raised(self) -> tuple[str, ...]:
        """Raise each warning, and return their texts to keep with the result."""
        for caution in self:
            warn(caution)
        return tuple(map(str, self))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional module, or raise an `InputError` that names the extra to install."""
    with needs_extra(extra):
        return importlib.import_module(module)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Where an optional dependency fails to import, say which extra brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        # pip finds the extra in the installed Askwise's own metadata, so this needs no checkout.
        command = f"{shlex.quote(sys.executable)} -m pip install 'askwise[{extra}]'"
        other = "\nFor an NVIDIA GPU, write gpu in place of cpu." if extra == "cpu" else ""
        raise InputError(f"this needs {error.name}, which is not installed. Run: {command}{other}") from None
    except ImportError as error:
        raise InputError(f"a package is installed and cannot be loaded ({error}). Install it again.") from None
