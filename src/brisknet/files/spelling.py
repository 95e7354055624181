"""Numbers as spreadsheets show them: decimal commas, grouped thousands, currencies and units."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brisknet.model import arrow
from brisknet.model.arrow import Arrow
from brisknet.model.cells import GAP_WORDS, number_of
from brisknet.model.table import Cells, Words

_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_MINUS, _MONEY = "\N{MINUS SIGN}", "[$€£¥₹]"
_GAPS = arrow.from_texts(GAP_WORDS)


def _pattern(mark: str, other: str) -> str:
    """In the syntax that Python and Arrow share."""
    plain = rf"(?:[0-9]+(?:[{mark}][0-9]+|\.{{{int(mark == '.')}}})?|[{mark}][0-9]+)"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (mark == ".")
    grouped = rf"(?:[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{3}})+{lakhs})(?:[{mark}][0-9]+)?"
    size, sign, space = f"(?:{plain}|{grouped})", f"[-+{_MINUS}]?", f"[{_SPACES}]?"
    amount = f"(?:{sign}(?:{_MONEY}{space})?|{_MONEY}{space}{sign}){size}(?:{space}(?:%|{_MONEY}))?"
    owed = rf"\((?:{_MONEY}{space})?{size}(?:{space}(?:%|{_MONEY}))?\)"
    return f"^(?:{sign}{plain}[eE][-+]?[0-9]+|{amount}|{owed}|{size}-)$"


_PATTERNS = {mark: _pattern(mark, other) for mark, other in (".,", ",.")}
_ANY_NUMBER = re.compile("|".join(_PATTERNS.values()))


def starts_with_word(texts: Arrow) -> bool:
    """If so, the column is not plain numbers or times."""
    first = (texts[0].as_py() or "") if len(texts) else ""
    return first[:1].isalpha() and number_of(first) is None


def is_number(text: str) -> bool:
    return bool(_ANY_NUMBER.match(text.strip()))


def _matches(texts: Arrow, pattern: str) -> np.ndarray:
    return arrow.to_numpy(pc.match_substring_regex(texts, pattern), bool, False)


def _trimmed(texts: Arrow) -> tuple[Arrow, np.ndarray]:
    """Also which are no gaps."""
    texts = pc.utf8_trim_whitespace(arrow.whole(texts))
    is_gap = arrow.to_numpy(pc.is_in(pc.ascii_lower(texts), _GAPS), bool)
    return texts, ~is_gap & (arrow.to_numpy(pc.binary_length(texts), np.int64) > 0)


def _cast(texts: Arrow, kind: Any) -> Arrow:
    """Arrow goes on after a cell that fails, and slowly. So a few cells go first."""
    texts[:64].cast(kind)
    return texts.cast(kind)


def _plain(texts: Arrow) -> np.ndarray | None:
    if len(texts) and re.match(r"\d{4}-\d\d-", texts[0].as_py() or ""):
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                return arrow.cells_of(_cast(texts, pa.timestamp("us", zone)), "")  # type: ignore[return-value]
    with suppress(pa.ArrowInvalid):
        return arrow.to_numpy(_cast(texts, pa.float64()), float, np.nan)
    return None


def simple_numbers(columns: Sequence[Arrow], marks: str) -> tuple[np.ndarray, str] | None:
    """(columns, rows), if all cells are bare numbers with one of these decimal marks; and that.

    Most files are so, and this takes a few calls for any number of columns.
    """
    texts = arrow.joined(columns)
    for mark in marks:
        with suppress(pa.ArrowInvalid):
            if mark == ",":
                if pc.any(pc.match_substring(texts, ".")).as_py() or not (
                    len(marks) == 1 or _matches(texts[:10_000], r",(\d\d?|\d{4,})$").any()
                ):
                    return None
                texts = pc.replace_substring(texts, ",", ".")
            numbers = arrow.to_numpy(_cast(texts, pa.float64()), float, np.nan)
            return numbers.reshape(len(columns), -1), mark
    return None


def refuse_doubtful_points(columns: Mapping[str, Arrow], are_likely: bool) -> None:
    """Refuse bare numbers if every point among them could be for thousands, as in 1.250 and 980."""
    grouped, doubt = r"^ *-?[1-9]\d{0,2}\.\d{3} *$", None
    for name, texts in columns.items():
        for some in (texts[:100], texts):
            are_dotted = arrow.to_numpy(pc.match_substring(some, "."), bool, False)
            if are_dotted.any() and (are_dotted != _matches(some, grouped)).any():
                return
        are_many = are_likely and are_dotted.sum() >= 5
        if are_dotted.any() and (are_many or _matches(texts, r"^ *-?[1-9]\d{0,2} *$").any()):
            doubt = doubt or _unclear(name, texts[int(are_dotted.argmax())].as_py())
    if doubt:
        raise doubt


def _unclear(name: str, value: str) -> ValueError:
    return ValueError(
        f"Column {name!r} holds {value!r}, and the file does not show whether that mark is for "
        "decimals or thousands. Give --decimal , or --decimal ."
    )


def plain_values(texts: Arrow) -> np.ndarray | None:
    """The column, if it is only gaps and either numbers or times as a program writes them."""
    if (values := _plain(texts)) is not None:
        return values
    if _without_gap_words(texts[:64]) is None:
        return None
    return _without_gap_words(texts)


def _without_gap_words(texts: Arrow) -> np.ndarray | None:
    trimmed, is_filled = _trimmed(texts)
    if (found := _plain(trimmed.filter(arrow.from_numpy(is_filled)))) is None:
        return None
    values = np.full(len(texts), None, found.dtype)
    values[is_filled] = found
    return values


class Spelled:
    """A column of text. Its `marks` are the decimal marks with which it is nearly all numbers.

    `unit` is one that it is known to have.
    """

    def __init__(self, column: Arrow, unit: str | None = None) -> None:
        self.unit: str | None = None
        self._codes, self._values = arrow.distinct(column)
        self._texts, self._filled = _trimmed(self._values)
        self.marks: dict[str, np.ndarray] = {}  # For each, which of the distinct values it reads.
        head = [self._texts[n].as_py() for n in np.flatnonzero(self._filled)[:20].tolist()]
        if any(map(is_number, head)) or self._drop_unit(head, unit):
            fits = {mark: _matches(self._texts, pattern) for mark, pattern in _PATTERNS.items()}
            most, rows = max(map(np.count_nonzero, fits.values())), np.bincount(self._codes)
            for mark, fit in fits.items():
                strays = self._filled & ~fit
                are_few = most >= 8 * strays.sum() or rows[fit].sum() >= 19 * rows[strays].sum()
                self.marks |= {mark: fit} if 0 < most == fit.sum() and are_few else {}

    def _drop_unit(self, head: list[str], known: str | None) -> bool:
        """One that ends every cell, as in "39.1 mm". A few codes like "1A" are not that."""
        match = re.fullmatch(r"[-+\d.,]*\d( ?[^\d\s.,%]{1,8})", head[0]) if head else None
        if not match or (match[1][0] != " " and len(head) <= 12 and match[1] != known):
            return False
        if (self._filled & ~arrow.to_numpy(pc.ends_with(self._texts, match[1]), bool, False)).any():
            return False
        self._texts = pc.utf8_slice_codeunits(self._texts, 0, -len(match[1]))
        self.unit = match[1].strip()
        return True

    def unclear(self, marks: str) -> str | None:
        """A value with one of these marks, which could be for decimals or for thousands."""
        if len(self.marks) < 2:
            return None
        both = self.marks["."] & self.marks[","] & _matches(self._texts, f"[{marks}]")
        return self._values[int(both.argmax())].as_py() if both.any() else None

    def has_commas(self) -> bool:
        return bool(self.marks) and bool(_matches(self._texts, ",").any())

    def _numbers(self, mark: str) -> np.ndarray:
        texts = self._texts.filter(arrow.from_numpy(self.marks[mark]))
        if _matches(texts, f"[^-+0-9eE{mark}]|-$").any():
            texts = pc.replace_substring_regex(texts, "^(.*)-$", r"-\1")
            texts = pc.replace_substring_regex(texts, f"[({_MINUS}]", "-")
            texts = pc.replace_substring_regex(texts, f"[^-+0-9eE%{mark}]", "")
            texts = pc.replace_substring(texts, "%", "e-2")
        return arrow.to_numpy(pc.replace_substring(texts, ",", ".").cast(pa.float64()), float)

    def cells(self, decimal: str | None) -> Cells:
        if not self.marks:
            return Words(self._codes, [value or "" for value in self._values.to_pylist()])
        mark = decimal if decimal in self.marks else next(iter(self.marks))
        numbers = np.full(len(self._filled), np.nan)
        numbers[self.marks[mark]] = self._numbers(mark)
        if not len(strays := np.flatnonzero(self._filled & ~self.marks[mark]).tolist()):
            return numbers[self._codes]
        values = numbers.tolist()
        for place in strays:
            values[place] = self._values[place].as_py()
        return Words(self._codes, values)


def respelled(
    columns: Mapping[str, Spelled],
    decimal: str | None,
    usual: str | None,
    commas: bool,
    shown: set[str],
) -> tuple[dict[str, Cells], str | None]:
    """The columns with their numbers as floats, and the file's decimal mark if it is known.

    `shown` are other columns' marks, and `usual` is for when none shows any. Where `commas`
    separate the cells, a quoted "1,2" may be a list, and so says nothing about other columns.
    """
    shown = shown | {
        mark for column in columns.values() if len(column.marks) == 1 for mark in column.marks
    }
    if commas and (decimal == "." or (decimal is None and "." in shown)):
        decimal = "."
        for column in columns.values():
            column.marks.pop(",", None)
    elif decimal is None and not (commas and shown):
        decimal = next(iter(shown)) if len(shown) == 1 else None if shown else usual
    for name, column in columns.items():
        if decimal is None and (value := column.unclear(".," if shown else ",")):
            raise _unclear(name, value)
    return {name: column.cells(decimal) for name, column in columns.items()}, decimal
