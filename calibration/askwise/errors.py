"""The errors and the warning that Askwise raises on purpose."""

import importlib
import warnings
from types import ModuleType


class InputError(ValueError):
    """Something that the user supplied cannot be used. The message names the cause and the mend."""


class AskwiseWarning(UserWarning):
    """A result stands, but may not mean what the user expects."""


def warn(message: str) -> None:
    warnings.warn(message, AskwiseWarning, stacklevel=3)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}, which is not installed. In the Askwise checkout, run: pip install '.[{extra}]'"
        ) from None
