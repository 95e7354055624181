"""Opens the command's input, and checks its output path before any long work."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from brisknet.cli.console import notice
from brisknet.text import counted

if TYPE_CHECKING:
    from brisknet.files.options import ReadOptions
    from brisknet.files.reading import TableFile


def open_table(path: str, options: ReadOptions, known: Collection[str]) -> TableFile:
    """Says what its first lines show."""
    from brisknet.files.reading import TableFile

    file = TableFile(path, options, known)
    if file.sheet:
        notice(f"read {file.sheet!r}, the only sheet with a table in {path}.", True)
    if file.skipped:
        notice(f"skipped {counted(file.skipped, 'line')} above the table in {path}.", True)
    if file.has_row_names:
        notice(f"the header of {path} is one name short, so the first column is read as row names.")
    if not file.has_header and options.header is None:
        notice(f"{path} seems to have no header. If it has one, give --header.")
    return file


def read_whole(file: TableFile, numbers: Collection[str], may_be_empty: bool = False) -> None:
    """Says which rows it skips. The spelling of the `numbers` columns may be lost."""
    file.expect_numbers(numbers, whole=True)
    if not len(file.whole[0]) and not may_be_empty:
        raise ValueError(f"{file.path} has no rows.")
    if file.has_totals:
        notice(f"skipped the row of totals at the end of {file.path}.", True)
    note_empty_rows(file)


def note_empty_rows(file: TableFile) -> None:
    if count := file.empty_rows:
        notice(f"skipped {counted(count, 'row')} with only empty cells in {file.path}.", True)


def check_output(output: Path, *inputs: str | Path) -> None:
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Name a file to write.")
    if not output.parent.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {output.parent}.")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise ValueError(f"Cannot write {output}: permission denied.")
    if output.is_file() and any(os.path.exists(path) and output.samefile(path) for path in inputs):
        raise ValueError(f"Writing {output} would replace an input file. Choose another name.")
