"""Dates, as values or as text, in seconds since 1970 (UTC where a zone is given)."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from brisknet.model.cells import name_of

ORDERS = ("dmy", "mdy")

# Cycles that a date column can show, each with its length in seconds.
CYCLES = {"day": 86_400.0, "week": 604_800.0, "year": 31_556_952.0}

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, len(name))}
_SPELLED = re.compile(
    r"(\d{1,4}|[a-z]{3,9})([-/. ]) ?(\d{1,2}|[a-z]{3,9})(?:\2|,) ?(\d{1,4})"
    r"(?:[ t,]+(\d{1,2})[:.](\d\d)(?:[:.](\d\d(?:\.\d+)?))? ?([ap]m)?"
    r"(?: ?([-+]\d\d):?(\d\d))?)?"
)
_ORNAMENTS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?<=\d)(st|nd|rd|th)\b( of)?")
_COMPACT = re.compile(r"^(\d\d)([a-z]{3})(\d{4}):?")  # As SAS and Stata write 05mar2024.
_YEAR_MONTH = re.compile(r"(19|20)\d\d-(0[1-9]|1[012])")
_SHORT = re.compile(r" *(\d\d?)[-/.](\d\d?)[-/.](\d\d)\b")
# "Jan 15" is a day, so after a space a short year needs its apostrophe, or is past 31.
_MONTH_YEAR = re.compile(
    r"([a-z]{3,9})\.?(?:[-/]|,? ?'|,? (?!(?:0[1-9]|[12]\d|3[01])$))(\d\d|(?:19|20)\d\d)"
)
_THREE_NUMBERS = re.compile(r"(\d+)[-.](\d+)[-.](\d+)")
_MAY_BE_DATE = re.compile(
    rf"(?i)\s*(\d|mon|tue|wed|thu|fri|sat|sun|{'|'.join(name[:3] for name in _MONTHS.split())})"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")


def _utc(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


@lru_cache(1 << 16)
def _midnight(first: str, second: str, third: str, order: str) -> float | None:
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first in _MONTH or (order == "mdy" and second not in _MONTH):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    if len(year) == 2:
        year = ("20" if year < "69" else "19") + year
    with suppress(ValueError):
        day_start = datetime(int(year), _MONTH.get(month) or int(month), int(day))
        return _utc(day_start) if len(year) == 4 else None
    return None


def _month_and_year(text: str) -> tuple[str, str] | None:
    match = _MONTH_YEAR.fullmatch(text.strip().casefold())
    return (match[1], match[2]) if match and match[1] in _MONTH else None


def _spelled(text: str) -> dict[str, float]:
    text = "1 " + " ".join(pair) if (pair := _month_and_year(text)) else text
    if not (match := _SPELLED.fullmatch(text := " ".join(text.casefold().split()))):
        text = _COMPACT.sub(r"\1 \2 \3 ", _ORNAMENTS.sub("", text)).strip()
        if not (match := _SPELLED.fullmatch(text)):
            return {}
    first, _, second, third, hour, minute, seconds, half, zone, zone_minutes = match.groups()
    hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    if hours > 23 or int(minute or 0) > 59:
        return {}
    clock = 3600 * hours + 60 * int(minute or 0) + float(seconds or 0)
    if zone:
        clock -= 3600 * int(zone) + 60 * int(zone[0] + zone_minutes)
    days = ((order, _midnight(first, second, third, order)) for order in ORDERS)
    return {order: day + clock for order, day in days if day is not None}


def _of_object(value: Any) -> float | None:
    if isinstance(value, np.datetime64):
        return float(seconds_of(np.array(value)))
    value = getattr(value, "start_time", value)  # A pandas Period.
    if isinstance(value, datetime):
        return _utc(value)
    return _utc(datetime(value.year, value.month, value.day)) if isinstance(value, date) else None


def readings(value: Any) -> dict[str, float]:
    """The value's time under each order of day and month that gives it one."""
    if not isinstance(value, str):
        return dict.fromkeys(ORDERS, time) if (time := _of_object(value)) is not None else {}
    if len(value) > 60 or not _MAY_BE_DATE.match(value):
        return {}
    text = value.strip().removesuffix(" UTC")
    text += "-01" if _YEAR_MONTH.fullmatch(text) else ""
    if _ISO.match(text):
        with suppress(ValueError, OverflowError):
            return dict.fromkeys(ORDERS, _utc(datetime.fromisoformat(text)))
    return _spelled(text)


def _are_versions(texts: Sequence[str]) -> bool:
    """Unlike 1.2.24 among dates, 1.2.10 is beside 1.2.9, or its last field varies the most."""
    fields = [match.groups() for match in map(_THREE_NUMBERS.fullmatch, texts) if match]
    if not any(len(c) == 2 and len(a) + len(b) < 4 for a, b, c in fields):
        return False
    firsts, seconds, lasts = ({*map(int, own)} for own in zip(*fields, strict=True))
    if 0 in firsts | seconds or any(len(last) == 1 for *_, last in fields):
        return True
    variety, is_run = max(len(firsts), len(seconds)), np.ptp([*lasts]) < 2 * len(lasts)
    return not (variety >= 12 or (is_run and 2 * len(lasts) <= variety))


def _are_days_of_months(texts: Sequence[str]) -> bool:
    """Jan-24 is a month of 2024 if the numbers are a run of years, each with several months."""
    pairs = [*filter(None, map(_month_and_year, texts))]
    months, numbers = {_MONTH[month] for month, _ in pairs}, {int(n) for _, n in pairs}
    if not numbers or min(numbers) < 1 or max(numbers) > 31:
        return False
    is_run = max(numbers) - min(numbers) < len(numbers)
    return not is_run or (len(numbers) > len(months) and (len(months) < 12 or max(numbers) > 27))


def are_lookalikes(values: Sequence[Any]) -> bool:
    """Whether a column's values are something else, though each alone may read as a date."""
    texts = [value.strip() for value in values if isinstance(value, str) and len(value) < 20]
    return _are_versions(texts) or _are_days_of_months(texts)


def doubt_of_years(values: Sequence[Any], has_order: bool) -> str | None:
    """What is unclear in a column's dates, if their years have two digits."""
    texts = [value for value in values if isinstance(value, str)]
    fields = [[*map(int, match.groups())] for match in map(_SHORT.match, texts) if match]
    years = {last for *_, last in fields}
    years |= {int(pair[1]) for pair in map(_month_and_year, texts) if pair}
    if years & {*range(60, 69)} and years & {*range(69, 78)}:
        return "in which century they lie"
    if not fields:
        return None
    firsts, seconds, lasts = map(set, zip(*fields, strict=True))
    may_lead = max(seconds) <= 12 and 0 < min(lasts) <= max(lasts) <= 31 and not has_order
    return "whether the year comes first" if may_lead and len(lasts) > len(firsts) else None


def both_readings(value: Any) -> tuple[float, float]:
    """In the order of `ORDERS`, with NaN for none."""
    found = {} if name_of(value) == "" else readings(value)
    return found.get("dmy", np.nan), found.get("mdy", np.nan)


def seconds_of(times: np.ndarray) -> np.ndarray:
    return (times.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
