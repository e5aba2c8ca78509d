"""The error and the warning that Askwise raises on purpose."""

import warnings


class InputError(ValueError):
    """Something that the user supplied cannot be used. The message names the cause and the mend."""


class AskwiseWarning(UserWarning):
    """A result stands, but may not mean what the user expects. Programs match its `code`, as its words may change."""

    code = ""


def warn(message: str, code: str = "") -> None:
    warning = AskwiseWarning(str(message))
    warning.code = code or getattr(message, "code", "")
    warnings.warn(warning, stacklevel=3)
