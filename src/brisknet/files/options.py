"""What the user knows of a table file. Whatever is None is judged from the file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    usual_decimal: str | None = None  # That of the training file, for one that shows none.
    levels: frozenset[str] | None = None  # A model's, folded. A row of them is no header.

    def __post_init__(self) -> None:
        if (mark := self.separator) is not None and (
            len(mark) != 1 or mark in '"\r\n\0' or not mark.isascii()
        ):
            raise ValueError(
                f"The separator must be one character, such as ; or \\t, not {mark!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"The decimal mark must be . or , and not {self.decimal!r}.")
