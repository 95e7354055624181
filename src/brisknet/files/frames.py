"""`read_table`: the command's reader, for Python."""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brisknet.files.options import ReadOptions
from brisknet.files.reading import TableFile, each
from brisknet.model import arrow
from brisknet.model.arrow import Arrow
from brisknet.model.atomic import FilePath
from brisknet.model.cells import missing_names
from brisknet.model.dates import ORDERS
from brisknet.model.inference import level_names, typed_column
from brisknet.model.table import Cells, Words, positions
from brisknet.ranks.peers import ALONE

# A short file may show too few codes to tell that NA is one. A model knows, so it is kept.
_OTHER_CODES = "EU", "SA"


def _typed(
    name: str, raw: Arrow, cells: Cells, missing: Collection[str], order: str | None
) -> Arrow:
    column = typed_column(name, cells, missing, order, ALONE)
    if column is None:
        assert isinstance(cells, Words)
        if (
            names := level_names(cells, missing, ALONE, _OTHER_CODES)
        ) != cells.values or "" in names:
            raw = arrow.from_texts(names).take(arrow.from_numpy(cells.codes))
        return raw.dictionary_encode() if cells.categorical else raw
    (values,) = column.read(cells, missing)
    if column.kind == "date":
        moments = np.rint(np.nan_to_num(values) * 1e6).astype("M8[us]")
        return arrow.from_numpy(moments, ~np.isnan(values))
    if arrow.is_text(raw) and np.fmax.reduce(values, initial=0) >= 2**53 and _are_digits(raw):
        return raw  # As floats, long identifiers would run together.
    return arrow.from_numbers(values, narrow=True)


def _are_digits(raw: Arrow) -> bool:
    return pc.all(pc.utf8_is_digit(raw)).as_py()


def _is_final(column: Arrow, is_parsed: bool) -> bool:
    """A type that the file declares stays as it is, so that a long identifier keeps its digits."""
    if not is_parsed:
        return pa.types.is_primitive(column.type)
    # A sum with a fraction shows that the numbers are not all whole, and that none is NaN.
    return pa.types.is_floating(column.type) and (pc.sum(column).as_py() or 0) % 1 > 0


def read_table(
    path: FilePath,
    *,
    sheet: str | int | None = None,
    missing: Any = (),
    categorical: str | Collection[str] = (),
    date_order: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> pa.Table:
    """Read delimited or aligned text, a workbook, Parquet or ARFF, as the command does.

    Parameters
    ----------
    sheet : str or int
        A name, or a position from 1. It is needed if several sheets hold tables.
    missing : a code or word, or several
        They mean a gap, as do NA, ? and the like.
    categorical : a column's name, or several
        They stay categories even if they look like numbers.
    date_order : "dmy" or "mdy"
    decimal, separator, header, encoding
        By default these are judged from the file.

    Returns
    -------
    An Arrow table of numbers, times and text, with nulls for gaps. The estimators take it as it
    is, and it has `to_pandas()`. Only columns with neither a name nor a value are left out. A
    unit that ended a column's cells is in its field's metadata, as "unit".
    """
    if date_order not in (None, *ORDERS):
        raise ValueError(f"date_order must be 'dmy' or 'mdy', not {date_order!r}.")
    wanted = [categorical] if isinstance(categorical, str) else [*categorical]
    codes = missing_names(missing)
    options = ReadOptions(
        None if sheet is None else str(sheet), encoding, separator, header, decimal
    )
    file = TableFile(os.fspath(path), options, wanted)
    as_text = {file.names[n] for n in positions(wanted, file.names)}
    file.expect_numbers({*file.names} - as_text, whole=True)
    raw = file.columns(file.names)
    for number, name in enumerate(file.names, 1):
        if name == f"column{number}" and 0 < raw[name].null_count == len(raw[name]):
            del raw[name]
    parsed = file.parsed(file.whole)
    read = [
        name
        for name, own in raw.items()
        if not pa.types.is_nested(own.type)
        and (codes or name in as_text or not _is_final(own, name in parsed))
    ]
    found = dict(zip(read, file.table(read, as_text).data, strict=True))
    found |= {name: replace(found[name], categorical=True) for name in as_text & found.keys()}
    typed = each(
        lambda name: _typed(name, raw[name], found[name], codes, date_order),
        read,
        len(file.whole[0]),
    )
    raw |= dict(zip(read, typed, strict=True))
    table = pa.Table.from_arrays([*raw.values()], [*raw])
    for name, unit in file.units.items():
        place = table.schema.get_field_index(name)
        table = table.set_column(place, table.field(place).with_metadata({"unit": unit}), raw[name])
    return table
