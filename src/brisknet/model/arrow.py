"""Arrow's columns as cells, and back.

Arrow's own conversions import pandas if it is installed, which would double a command's start.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from brisknet.model.table import Cells, Words

Arrow = Any  # An array, chunked or not.
TEXT = pa.large_string()
_TEXTS = TEXT, pa.string(), pa.string_view()
_FLOATS = {pa.float32(): np.float32, pa.float64(): np.float64}


def whole(column: Arrow) -> Arrow:
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 1:
        return column.chunk(0)
    return column.combine_chunks() if column.num_chunks else pa.nulls(0, column.type)


def joined(columns: Sequence[Arrow]) -> Arrow:
    """One after another, with no copy."""
    if len(columns) == 1 and isinstance(columns[0], pa.ChunkedArray):
        return columns[0]
    return pa.chunked_array([chunk for own in columns for chunk in getattr(own, "chunks", [own])])


def to_numpy(column: Arrow, dtype: Any, gap: Any = 0) -> np.ndarray:
    """`dtype` has the width of the column's type. Booleans are widened."""
    array = whole(column.cast(pa.uint8()) if types.is_boolean(column.type) else column)
    values = np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))
    values = values[array.offset :]
    return np.where(to_numpy(array.is_null(), bool), gap, values) if array.null_count else values


_type_of = cache(pa.from_numpy_dtype)


def from_numpy(values: np.ndarray, is_there: np.ndarray | None = None) -> Arrow:
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    mask = None if is_there is None else pa.py_buffer(np.packbits(is_there, bitorder="little"))
    buffers = [mask, pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))]
    return pa.Array.from_buffers(_type_of(values.dtype), len(values), buffers)


def from_numbers(values: np.ndarray, narrow: bool = False) -> Arrow:
    """Floats, with null for NaN. If `narrow`, whole ones with no gap become integers."""
    if (gaps := np.isnan(values)).any():
        return from_numpy(values, ~gaps)
    if (
        narrow
        and all(map(float.is_integer, values[:9].tolist()))
        and max(values.max(initial=0), -values.min(initial=0)) < 2**53
        and np.array_equal(integers := values.astype(np.int64), values)
    ):
        return from_numpy(integers)
    return from_numpy(values)


def from_texts(texts: Sequence[str]) -> Arrow:
    """Empty ones are null."""
    encoded = [text.encode(errors="replace") for text in texts]
    sizes = np.fromiter(map(len, encoded), np.int64, len(texts))
    ends = np.concatenate(([0], sizes.cumsum()))
    parts = np.packbits(sizes > 0, bitorder="little"), ends, b"".join(encoded)
    return pa.Array.from_buffers(TEXT, len(texts), [*map(pa.py_buffer, parts)])


def units_of(names: Iterable[str], fields: Iterable[pa.Field]) -> dict[str, str]:
    """Those that `read_table` notes."""
    notes = zip(names, (field.metadata or {} for field in fields), strict=True)
    return {name: own[b"unit"].decode(errors="replace") for name, own in notes if b"unit" in own}


def is_text(column: Arrow) -> bool:
    return column.type in _TEXTS


def as_text(column: Arrow) -> Arrow:
    return column if column.type == TEXT else column.cast(TEXT)


def distinct(column: Arrow) -> tuple[np.ndarray, Arrow]:
    """Each row's place among the distinct values, and those. Null is one of them."""
    if types.is_dictionary(column.type):
        with suppress(pa.ArrowException):  # Not all chunks' dictionaries can be merged.
            return _distinct_of_coded(whole(column))
        column = column.cast(column.type.value_type)
    coded = (as_text(column) if is_text(column) else whole(column)).dictionary_encode("encode")
    chunks = getattr(coded, "chunks", None) or [whole(coded)]  # They share one dictionary.
    return to_numpy(joined([own.indices for own in chunks]), np.int32), chunks[-1].dictionary


def _distinct_of_coded(array: Arrow) -> tuple[np.ndarray, Arrow]:
    """A dictionary's values may repeat, or be unused."""
    indices, count = array.indices, len(array.dictionary)
    _, places = distinct(indices[: 16 * count + 1])
    if not indices.null_count and places.to_pylist() == [*range(count)]:
        codes = to_numpy(indices.cast(pa.int32()), np.int32)  # In order, as Parquet has them.
    else:
        codes, places = distinct(indices)
    merged, values = distinct(array.dictionary.take(places))
    return codes if len(values) == len(places) else merged[codes], values


def words_of(column: Arrow) -> Words:
    codes, values = distinct(column)
    listed = values.to_pylist()
    if values.null_count:
        listed[listed.index(None)] = ""
    return Words(codes, listed, types.is_dictionary(column.type))


def plain(column: Arrow) -> Arrow:
    """An extension type as it is stored, but a UUID as text."""
    if not isinstance(column.type, pa.BaseExtensionType):
        return column
    if column.type.extension_name == "arrow.uuid":
        return from_texts([str(value or "") for value in column.to_pylist()])
    return whole(column).storage


def cells_of(column: Arrow, name: str) -> Cells:
    kind = (column := plain(column)).type
    if kind in _FLOATS:
        return to_numpy(column, _FLOATS[kind], np.nan)
    numeric = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null
    if kind == pa.int32() and not column.null_count:  # Arrow's cast is slow to start.
        return to_numpy(column, np.int32).astype(np.float64)
    if any(test(kind) for test in numeric):
        return to_numpy(column.cast(pa.float64(), safe=False), np.float64, np.nan)
    if types.is_timestamp(kind) or types.is_date(kind):
        moments = column.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        return to_numpy(moments, "M8[us]", np.datetime64("NaT", "us"))
    if types.is_nested(kind):
        raise ValueError(f"Column {name!r} holds lists or records. Leave it out.")
    return words_of(column)
