"""Numbers as spreadsheets show them: decimal commas, grouped thousands, currencies and units."""

import re
from collections.abc import Iterable, Sequence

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


def _without_unit(texts: Sequence[str], filled: Sequence[str]) -> Sequence[str]:
    """Drop a unit, as in "39.1 mm", that ends every cell. A few codes like "1A" are not that."""
    match = re.fullmatch(r"[-+\d.,]*\d( ?[^\d\s.,%]{1,8})", filled[0]) if filled else None
    if (
        match
        and (match[1][0] == " " or len(filled) > 12)
        and all(t.endswith(match[1]) for t in filled)
    ):
        return [text.strip().removesuffix(match[1]) for text in texts]
    return texts


def _readings(cells: Words) -> dict[str, list[float | str]]:
    """The column's values under each decimal mark that reads the most, if that is nearly all."""
    filled = [text for text in map(str.strip, cells.values) if not is_gap_word(text)]
    texts = _without_unit(cells.values, filled)
    if not any(map(is_number, texts[:20])):
        return {}
    numbers = {mark: [_value(text, mark) for text in texts] for mark in _NUMBER}
    counts = {mark: len(texts) - found.count(None) for mark, found in numbers.items()}
    return {
        mark: [text if x is None else x for text, x in zip(texts, numbers[mark], strict=True)]
        for mark, count in counts.items()
        if count == max(counts.values()) and count >= 8 * (len(filled) - count)
    }


def has_marks(columns: Iterable[Words]) -> bool:
    """Whether some column of numbers holds commas, so that the file's points need a second look."""
    return any(any("," in text for text in cells.values) and _readings(cells) for cells in columns)


def respelled(
    columns: dict[str, Words], decimal: str | None, usual: str | None, commas: bool
) -> tuple[dict[str, Words], str | None]:
    """The number columns with their values as floats, and the file's decimal mark if it is known.

    `usual` is the mark to assume if no column shows one. Where `commas` separate the cells, a
    quoted "1,2" may be a list, and so says nothing about other columns.
    """
    readings = {name: found for name, cells in columns.items() if (found := _readings(cells))}
    shown = {mark for found in readings.values() if len(found) == 1 for mark in found}
    if decimal is None and commas and "." in shown:
        readings = {name: found for name, found in readings.items() if "." in found}
        decimal = "."
    elif decimal is None and not (commas and shown):
        decimal = next(iter(shown)) if len(shown) == 1 else None if shown else usual
    result = {}
    for name, found in readings.items():
        if decimal is None and len(found) == 2:
            texts = zip(columns[name].values, *found.values(), strict=True)
            if unclear := [t for t, one, other in texts if one != other and (shown or "," in t)]:
                raise ValueError(
                    f"Column {name!r} holds {unclear[0]!r}, and the file does not show "
                    "whether that "
                    "mark is for decimals or thousands. Give --decimal , or --decimal ."
                )
        values = found.get(decimal or ".") or next(iter(found.values()))
        result[name] = Words(columns[name].codes, values)
    return result, decimal
