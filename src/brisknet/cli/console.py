"""Notices and tables for people. Names from a file stay text, whatever they hold."""

import sys
from collections.abc import Iterable, Sequence

from brisknet.text import printable

_muted = False


def mute() -> None:
    """For a rank other than the first, which has the same to say."""
    global _muted
    _muted = True


def notice(message: str, is_own: bool = False) -> None:
    """`is_own` is for what no other rank knows."""
    if is_own or not _muted:
        print(f"brisknet: {printable(' '.join(message.split()))}", file=sys.stderr)


def say(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    if not _muted:
        print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def say_lines(text: str) -> None:
    for line in text.splitlines():
        say(line)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers: bool = False) -> None:
    """Aligned columns; with `numbers`, all but the first to the right."""
    from rich.cells import cell_len  # Wide characters take two cells.

    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = enumerate(zip(line, pads, strict=True))
        say("  " + "  ".join(p + c if numbers and i else c + p for i, (c, p) in cells).rstrip())
    say()
