"""The file under every kind of model: a kind, JSON settings and named arrays, in safetensors."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from brisknet.model.atomic import FilePath, replacing

FORMAT_VERSION = 3
MAX_FILE_BYTES = 2_000_000_000


class ModelFileError(ValueError):
    """A file is not a model that this version of brisknet can open."""


@dataclass(frozen=True)
class Contents:
    kind: str
    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]


def _digest(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def write(path: FilePath, contents: Contents) -> None:
    from safetensors.numpy import save

    arrays = {name: np.ascontiguousarray(array) for name, array in contents.arrays.items()}
    text = json.dumps({"kind": contents.kind, "settings": contents.settings}, allow_nan=False)
    # One entry, since safetensors writes several in an order that changes from run to run.
    header = f"{FORMAT_VERSION} {_digest(text, arrays)} {text}"
    with replacing(path) as temporary:
        temporary.write_bytes(save(arrays, {"brisknet": header}))


def read(path: FilePath) -> Contents:
    from safetensors import SafetensorError, safe_open

    with open(path, "rb") as handle:  # For the system's own error on a missing file or a folder.
        if os.fstat(handle.fileno()).st_size > MAX_FILE_BYTES:
            raise ModelFileError(
                f"{path} is past the limit of {MAX_FILE_BYTES:,} bytes for a model."
            )
    try:
        with safe_open(os.fspath(path), "numpy") as file:
            version, _, rest = (file.metadata() or {}).get("brisknet", "").partition(" ")
            if not (version.isdecimal() and len(version) < 9 and int(version) > 0):
                raise ModelFileError(f"{path} is a safetensors file, but not a brisknet model.")
            if int(version) > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} has format version {version}, and this brisknet reads up to "
                    f"{FORMAT_VERSION}. Upgrade brisknet."
                )
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (SafetensorError, TypeError, AttributeError, OSError):  # Also types that NumPy lacks.
        raise ModelFileError(f"{path} is not a brisknet model, or it is cut short.") from None
    digest, _, text = rest.partition(" ")
    if digest != _digest(text, arrays):
        raise ModelFileError(f"{path} is damaged: its checksum does not match.")
    with interpreting(path):
        header = json.loads(text)
        return Contents(str(header["kind"]), dict(header["settings"]), arrays)


@contextmanager
def interpreting(path: FilePath) -> Iterator[None]:
    """Report any fault in what a file holds as one line."""
    try:
        yield
    except ModelFileError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise ModelFileError(f"{path} is inconsistent: {cause:.200}") from None
