"""The model in a file of any kind."""

from __future__ import annotations

from pathlib import Path

from brisknet.model import container
from brisknet.model.model import Model
from brisknet.selection import record
from brisknet.selection.record import SearchRecord
from brisknet.training.stored import FIXED_KIND


def read_model(path: Path) -> tuple[Model, SearchRecord | None]:
    return unpack_model(path, container.read(path))


def unpack_model(path: Path, contents: container.Contents) -> tuple[Model, SearchRecord | None]:
    """Float or fixed point; and the search that made it, if one did."""
    if contents.kind == FIXED_KIND:
        from brisknet.fixed.stored import unpack

        return unpack(path, contents), None
    _, _, fit, search = record.unpack(path, contents)
    return fit.model, search
