"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, *packages: str, user: str = "") -> Iterator[None]:
    """Turn a failed import of one of `packages` into one line with the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in packages:
            raise
        message = f"{user or 'brisknet.' + extra} needs an extra: pip install 'brisknet[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from None
