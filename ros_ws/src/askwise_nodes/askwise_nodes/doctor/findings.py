"""What the doctor reports."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "note", "PROBLEM"]
    subject: str
    text: str  # for a problem, also what mends it
    drawing: tuple[str, ...] = ()  # lines that go under it

    def __str__(self) -> str:
        return "\n        ".join([f"{self.level:8}{self.subject}: {self.text.rstrip('.')}.", *self.drawing])
