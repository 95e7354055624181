"""Numbers as spreadsheets show them: decimal commas, grouped thousands, currency and percent."""

import re
from collections.abc import Iterable

from brisknet.model.cells import is_gap_word
from brisknet.model.table import Words

_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_NUMBER = {
    mark: re.compile(
        rf"([-+(]?)[$€£¥]? ?(-?)([1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+|\d+|(?=[{mark}]\d))"
        rf"(?:[{mark}](\d+))?([eE][-+]?\d+)?\s?([%$€£¥]?)\)?"
    )
    for mark, other in (".,", ",.")
}


def _value(text: str, mark: str) -> float | None:
    if not (match := _NUMBER[mark].fullmatch(text.strip())):
        return None
    sign, minus, whole, fraction, exponent, unit = match.groups()
    digits = re.sub(r"\D", "", whole)
    number = float(f"{digits or 0}.{fraction or 0}{exponent or ('e-2' if unit == '%' else '')}")
    return -number if sign in ("-", "(") or minus else number


def is_number(text: str) -> bool:
    return any(_value(text, mark) is not None for mark in _NUMBER) or (
        text.endswith(".") and text[:-1].isdecimal()
    )


def _readings(cells: Words) -> dict[str, list[float | str]]:
    """For each decimal mark under which nearly all of a column is numbers, its values."""
    filled = [text for text in cells.values if not is_gap_word(text.strip())]
    readings = {}
    for mark in _NUMBER:
        if any(_value(text, mark) is not None for text in filled[:20]):
            values = [
                text if (number := _value(text, mark)) is None else number for text in cells.values
            ]
            count = sum(isinstance(value, float) for value in values)
            if count >= 8 * (len(filled) - count):
                readings[mark] = values
    best = max(
        (sum(isinstance(v, float) for v in values) for values in readings.values()), default=0
    )
    return {m: vs for m, vs in readings.items() if sum(isinstance(v, float) for v in vs) == best}


def has_marks(columns: Iterable[Words]) -> bool:
    """Whether some column of numbers holds commas, so that the file's points need a second look."""
    return any(any("," in text for text in cells.values) and _readings(cells) for cells in columns)


def respelled(
    columns: dict[str, Words], decimal: str | None
) -> tuple[dict[str, Words], str | None]:
    """The number columns with their values as floats, and the file's decimal mark if it shows."""
    readings = {name: found for name, cells in columns.items() if (found := _readings(cells))}
    shown = {mark for found in readings.values() if len(found) == 1 for mark in found}
    decimal = decimal or (shown.pop() if len(shown) == 1 else None)
    result = {}
    for name, found in readings.items():
        values = found.get(decimal or ".") or next(iter(found.values()))
        if decimal is None and len(found) == 2:
            texts = zip(columns[name].values, *found.values(), strict=True)
            if unclear := [text for text, one, other in texts if one != other and "," in text]:
                raise ValueError(
                    f"Column {name!r} holds {unclear[0]!r}, and the file does not show whether its "
                    "comma marks decimals or thousands. Give --decimal , or --decimal ."
                )
        result[name] = Words(columns[name].codes, values)
    return result, decimal
