"""A file or standard input as bytes, and those as blocks of lines in UTF-8."""

import codecs
import gzip
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

LONGEST_LINE = 2_000_000
BLOCK = 1 << 23
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@contextmanager
def reading_as(path: str, form: str, *faults: type[Exception]) -> Iterator[None]:
    """Turns a library's `faults` into one line."""
    try:
        yield
    except MemoryError:
        raise
    except faults as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise ValueError(f"Cannot read {path} as {form}: {cause:.200}.") from None


def is_file(path: str) -> bool:
    """Unlike a pipe, it can be read again."""
    return path != "-" and os.path.isfile(path)


def chunks(path: str) -> Iterator[bytes]:
    """Unzipped, and ending where lines do."""
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=stream)
        try:
            while chunk := stream.read(BLOCK) + stream.readline(LONGEST_LINE):
                yield chunk
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise ValueError(f"{path} is a damaged or incomplete gzip file.") from None


def _encoding_of(chunk: bytes, path: str) -> str:
    import charset_normalizer

    # A line's end may be half of a character in UTF-16.
    sample = chunk[: len(chunk) // 2 * 2] if len(chunk) > BLOCK else chunk
    found = charset_normalizer.from_bytes(sample, threshold=1, cp_isolation=_ENCODINGS)
    best = min(found, key=lambda match: match.encoding != "utf_8", default=None)  # It is no fluke.
    if best is None:
        raise ValueError(
            f"{path} is no workbook or Parquet file, nor text in UTF-8, UTF-16 or Windows-1252. "
            "See --encoding."
        )
    return best.encoding


def _in_utf8(raw: Iterator[bytes], path: str, encoding: str | None) -> Iterator[bytes]:
    """Plain ASCII says nothing, so the first chunk with more decides the encoding."""
    decoder = None
    try:
        for chunk in raw:
            if decoder is None and (encoding or not chunk.isascii()):
                "".encode(encoding := encoding or _encoding_of(chunk, path))  # Refuses "zlib".
                decoder = codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(chunk).encode() if decoder else chunk
        if decoder:
            yield decoder.decode(b"", True).encode()
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"Cannot read {path} as {encoding}: {error}. See --encoding.") from None


def text_blocks(raw: Iterator[bytes], path: str, encoding: str | None) -> Iterator[bytes]:
    """Whole lines, each ending in \\n, with none of the blank ones that end the file."""
    rest, is_first = b"", True
    for chunk in _in_utf8(raw, path, encoding):
        text, is_first = rest + chunk.removeprefix(codecs.BOM_UTF8 * is_first), False
        if b"\0" in text:
            raise ValueError(f"{path} is not text, or is UTF-16 with no mark. See --encoding.")
        if b"\r" in text:
            last = b"\r" * text.endswith(b"\r")  # It may be half of a pair.
            text = text.removesuffix(last).replace(b"\r\n", b"\n").replace(b"\r", b"\n") + last
        cut = text.rfind(b"\n") + 1
        while cut and not text[(start := text.rfind(b"\n", 0, cut - 1) + 1) : cut].strip():
            cut = start
        if len(rest := text[cut:]) > LONGEST_LINE:
            raise ValueError(f"{path} has a line of over {LONGEST_LINE:,} bytes, the limit.")
        if cut:
            yield text[:cut]
    if rest.strip(b" \t\r\n\x1a"):  # DOS ended a file with that last character.
        yield rest.rstrip(b"\r\n\x1a") + b"\n"
