"""The error and the warning that Askwise raises on purpose."""

import warnings


class InputError(ValueError):
    """Something that the user supplied cannot be used. The message names the cause, and says what to do."""


class AskwiseWarning(UserWarning):
    """A result stands, but may not mean what the user expects.

    Attributes:
        code: Names the kind of warning. Match this in a program, since the message may be reworded.
    """

    code = ""


def warn(message: str, code: str = "") -> None:
    """Issue an `AskwiseWarning` with this `message` and `code`."""
    warning = AskwiseWarning(str(message))
    warning.code = code or getattr(message, "code", "")
    warnings.warn(warning, stacklevel=3)
