"""Parquet, which declares its columns' names and types."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from brisknet.files.heading import Heading, RawTable, check_width
from brisknet.files.streams import reading_as
from brisknet.model.arrow import TEXT, Arrow, plain, units_of

_CELLS_AT_ONCE = 1 << 21
_FAULTS = pa.ArrowException, OSError, ValueError, AttributeError, TypeError


def _coded(metadata: Any, schema: pa.Schema) -> dict[str, pa.DataType]:
    """The text columns that take so little room that they must be a few values, repeated."""
    if not metadata.num_row_groups or (group := metadata.row_group(0)).num_rows < 2000:
        return {}  # Each group would be a piece of its own.
    kinds = dict(zip(schema.names, schema.types, strict=True))
    texts = {name: kind for name, kind in kinds.items() if kind in (TEXT, pa.string())}
    if not texts or len(kinds) < len(schema):
        return {}
    return {
        name: texts[name]
        for own in map(group.column, range(group.num_columns))
        if (name := own.path_in_schema) in texts
        and own.total_uncompressed_size < 3 * group.num_rows
    }


def read(path: str, source: Any) -> RawTable:
    from pyarrow import parquet

    def pieces() -> Iterator[list[Arrow]]:
        with reading_as(path, "Parquet", *_FAULTS), file:
            for batch in file.iter_batches(_CELLS_AT_ONCE // max(len(names), 8) + 1000):
                batch.validate(full=True)
                yield [plain(batch.column(place)) for place in order]

    with reading_as(path, "Parquet", *_FAULTS):
        open_file = partial(parquet.ParquetFile, source, pre_buffer=False, buffer_size=1 << 16)
        schema = (file := open_file()).schema_arrow
        # pandas puts its index last, where the default target is.
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        given = schema.names
        order = sorted(range(len(given)), key=lambda place: given[place] not in index)
        names = [given[place] for place in order]
        if coded := _coded(file.metadata, schema):
            file = open_file(metadata=file.metadata, read_dictionary=[*coded])
    check_width(path, len(names))
    units = units_of(given, schema)
    return RawTable(Heading(names), pieces(), skips_empty_rows=False, coded=coded, units=units)
