"""What one cell means: a gap, a number or a category's name."""

import datetime
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Set
from functools import lru_cache
from typing import Any

import numpy as np

GAP_WORDS: tuple[str, ...]
GAP_WORDS = ("na", "n/a", "#n/a", "nan", "null", "?", "<na>", "nat", "none", "-")
GAP_WORDS += ("#div/0!", "#value!", "#num!", "#ref!", "#null!")  # A spreadsheet's failed formulas.
_GAP_SET = frozenset(GAP_WORDS)
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])m)?", re.IGNORECASE)
_DOTTED_CLOCK = re.compile(r"([01]\d|2[0-3])\.([0-5]\d)\.([0-5]\d)()")
# It starts unlike "false", "inf", "nan" and "true"; or is longer than "infinity"; or is a date.
_NO_NUMBER = re.compile(r"(?![fintFINT])[a-zA-Z]|[a-zA-Z].{7,}\S|\d+[-/]\w+[-/]")
_TRUTH = {"true": 1.0, "false": 0.0}


def name_of(value: Any) -> str:
    """A value as a category's name; "" is a gap. 1, 1.0 and "1" have one name."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if value is None or type(value).__name__ == "NAType" or value != value:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def is_gap_word(name: str) -> bool:
    return not name or name.casefold() in _GAP_SET


def gap_names(names: Collection[str]) -> set[str]:
    """The names that mean a gap among categories.

    "None" and "-" are often categories, Nat is a name, and so is NA among codes like EU and SA.
    """
    gaps = {name for name in names if is_gap_word(name)}
    others = [name for name in names if name not in gaps]
    codes = len(others) > 1 and all(
        len(name) == 2 and name.isupper() and name.isalpha() for name in others
    )
    return gaps - {"None", "none", "NONE", "-", "Nat", "Na", "NA" if codes else "-"}


def number_of(value: Any, missing: Collection[str] = ()) -> float | None:
    """A value as a number, NaN if it is a gap, and None if it is neither."""
    if type(value) is str and _NO_NUMBER.match(value):  # A failed `float` is slow.
        return math.nan if value.strip() in missing else None
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.time):
        value = value.replace(tzinfo=None)
    name = name_of(value)
    if name in missing or is_gap_word(name):
        return math.nan
    if (number := _literal(name)) is not None:
        return number
    if clock := _CLOCK.fullmatch(name) or _DOTTED_CLOCK.fullmatch(name):
        hours = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
        number = 3600.0 * hours + 60 * int(clock[2]) + float(clock[3] or 0)
    else:
        number = _TRUTH.get(name.casefold())
    is_declared = missing and number is not None and number in _worded_codes(tuple(missing))
    return math.nan if is_declared else number


def _literal(name: str) -> float | None:
    try:
        # Python would read "1_2", which is a name, as 12.
        return None if "_" in name else float(name.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


@lru_cache(maxsize=16)
def _worded_codes(missing: tuple[str, ...]) -> set[float | None]:
    """Such as 00:00. They stand for 0:00 too, but not for the number 0 in another column."""
    return {number_of(name) for name in missing if _literal(name) is None}


def missing_names(given: Any) -> tuple[str, ...]:
    """The user's missing code or codes as names, a number in its given and its plain spelling."""
    values = np.ravel(np.array([*given] if isinstance(given, Set) else given, object))
    names = {*map(name_of, values)}
    return tuple(sorted({*names, *(name_of(_literal(name)) for name in names)} - {""}))


def numeric_codes(missing: Collection[str]) -> list[float]:
    """The declared missing codes that are numbers."""
    codes = (_literal(re.sub(r"(?<=\d),(?=\d\d?$)", ".", name)) for name in missing)
    return sorted({code for code in codes if code is not None and code == code})


def _folded(name: str) -> str:
    name = name if name.isascii() else unicodedata.normalize("NFKC", name)
    return " ".join(name.casefold().split())


def loosely(name: str) -> str | float:
    """What two spellings of one category have in common: "Male" and "MALE", "1.0" and "1"."""
    number = number_of(name)
    return number if number is not None and abs(number) < 2**53 else _folded(name)


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each name, the most common of those that differ from it only in case or spacing.

    Short codes stay apart, since "a" and "A", or "Co" and "CO", can be different things.
    """
    keys = {
        name: _folded(name) if len(name) > 2 or name.casefold() == "no" else name for name in counts
    }
    usual = {keys[name]: name for name in sorted(counts, key=lambda name: (counts[name], name))}
    return {name: usual[key] for name, key in keys.items()}
