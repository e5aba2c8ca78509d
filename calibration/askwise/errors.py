"""The errors and the warning that Askwise raises on purpose."""

import importlib
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


class InputError(ValueError):
    """Something that the user supplied cannot be used. The message names the cause and the mend."""


class AskwiseWarning(UserWarning):
    """A result stands, but may not mean what the user expects."""


def warn(message: str) -> None:
    warnings.warn(message, AskwiseWarning, stacklevel=3)


def import_extra(module: str, extra: str) -> ModuleType:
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
        raise InputError(
            f"{error.name or extra} is installed and cannot be loaded ({error}). Install it again."
        ) from None
