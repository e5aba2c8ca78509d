"""What the doctor reports."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "note", "PROBLEM"]
    subject: str
    text: str  # for a problem, also what mends it

    def __str__(self) -> str:
        return f"{self.level:8}{self.subject}: {self.text.rstrip('.')}."
