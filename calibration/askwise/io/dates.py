"""A column of dates as people write them. The order of day and month is never guessed."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone

from askwise.errors import InputError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"(?:t|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?P<half>[ap]m)?"
    r"\s*(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$"
)
_MEND = "Write dates like 2025-03-14 or 2025-03-14 09:30:00, or give numbers."


class DateError(InputError):
    """A fault in the cell `text`, so that the caller can name its place."""

    def __init__(self, text: str, cause: str) -> None:
        super().__init__(f"{text!r} {cause}. {_MEND}")
        self.text = text


def seconds(texts: Sequence[str]) -> list[float]:
    """Read each date as seconds since 1970. Raises `DateError` for one that is unreadable or ambiguous."""
    parts = {text: _split(text) for text in dict.fromkeys(texts)}
    zoned = {zone is not None: text for text, (_, _, zone) in parts.items()}
    if len(zoned) > 1 and any(zone for _, _, zone in parts.values()):
        raise DateError(zoned[False], "names no time zone, and other cells do")
    days = {day: text for text, (day, _, _) in reversed(parts.items())}
    readings, faults = [], []
    for day_first in (True, False):
        try:
            readings.append({day: _midnight(day, day_first, days[day]) for day in reversed(days)})
        except DateError as error:
            faults.append(error)
    if not readings:
        raise max(faults, key=lambda error: texts.index(error.text))
    for day, midnight in readings[0].items():
        if midnight != readings[-1][day]:
            raise DateError(days[day], "may have the day or the month first")
    values = {text: readings[0][day] + clock - (zone or 0) for text, (day, clock, zone) in parts.items()}
    return [values[text] for text in texts]


def _split(text: str) -> tuple[str, float, float | None]:
    """The date's text, the seconds since midnight, and the zone's offset if it has one."""
    lower = text.lower()
    if not (found := _CLOCK.search(lower)):
        return lower, 0.0, None
    hour, minute, second = int(found["hour"]), int(found["minute"]), float((found["second"] or "0").replace(",", "."))
    if hour > (12 if found["half"] else 24) or minute > 59 or second >= 61:
        raise DateError(text, "has no valid time of day")
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    zone = 0.0 if lower.endswith(("z", "utc", "gmt")) else None
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        zone = offset.total_seconds() * (1 if found["sign"] == "+" else -1)
    return lower[: found.start()], 3600 * hour + 60 * minute + second, zone


def _midnight(day: str, day_first: bool, text: str) -> float:
    fields = re.split(r"[-/.,\s]+", day.strip())
    named = [index for index, field in enumerate(fields) if field.isalpha() and field[:3] in _MONTHS]
    if named:
        fields[named[0]] = str(_MONTHS.index(fields[named[0]][:3]) + 1)
    try:
        first, second, third = map(int, fields)
        if len(fields[0]) == 4:
            year, month, date = first, second, third
        elif len(fields[2]) == 4:
            # A month's name settles the order, and dots are written only with the day first.
            leads = named != [0] if named else day_first or "." in day
            year, month, date = (third, second, first) if leads else (third, first, second)
        else:
            raise DateError(text, "has no year of four digits")
        return datetime(year, month, date, tzinfo=timezone.utc).timestamp()
    except DateError:
        raise
    except (ValueError, OverflowError):
        raise DateError(text, "is not a date") from None
