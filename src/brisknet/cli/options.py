"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from brisknet.files.options import ReadOptions

USUAL = ReadOptions()


def option(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **settings)


def columns(help: str) -> Any:
    return option(f"{help} May be repeated.", metavar="COLUMN")


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


class Mark(StrEnum):
    point = "."
    comma = ","


Data = Annotated[
    str, typer.Argument(help="A CSV, text, Excel, Parquet or ARFF file; - is standard input.")
]
ModelPath = Annotated[Path, typer.Argument(help="A model file.")]
Missing = Annotated[
    list[str] | None, option("A code or word that means a gap. May be repeated.", metavar="CODE")
]
Target = Annotated[
    list[str] | None,
    columns("What to predict: a name, or a position from 1; by default the last column."),
]
TaskChoice = Annotated[Task | None, option("By default inferred from the target.")]
Drop = Annotated[list[str] | None, columns("Leave a column out.")]
Bins = Annotated[int | None, option("Bins for each number column; 0 for none.")]
Seed = Annotated[int, option("The same seed gives the same model. Default 0.", min=0)]
Quiet = Annotated[bool, option("Show no progress.", "--quiet", "-q")]
Device = Annotated[str, option("cpu, or cuda for an NVIDIA GPU.")]
Mpi = Annotated[
    bool,
    option("Share the rows among mpiexec's ranks. DATA may hold {rank}, for a file each.", "--mpi"),
]
Jobs = Annotated[int | None, option("Threads; by default every core.")]
Threshold = Annotated[
    float | None, option("Predict the second of two classes above this probability.")
]


def _reading(
    sheet: Annotated[
        str | None, option("A workbook's sheet: a name, or a position from 1.")
    ] = None,
    encoding: Annotated[
        str | None, option("The text's encoding, if not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
    separator: Annotated[
        str | None, option("The character between cells, if it is misjudged.")
    ] = None,
    header: Annotated[
        bool | None, option("Whether the first row holds names.", "--header/--no-header")
    ] = None,
    decimal: Annotated[
        Mark | None, option("The decimal mark, if the file does not show it.")
    ] = None,
) -> ReadOptions:
    separator = separator and separator.replace("\\t", "\t")
    return ReadOptions(sheet, encoding, separator, header, decimal and decimal.value)


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Puts the options for reading a file in the place of a command's parameter `reading`."""
    added, own = (inspect.signature(each).parameters for each in (_reading, command))

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(reading=_reading(**{name: given.pop(name) for name in added}), **given)

    shown = [p for name in own for p in (added.values() if name == "reading" else [own[name]])]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return run
