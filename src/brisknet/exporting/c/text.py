"""Numbers, arrays and strings as C source."""

import math
from functools import cache
from typing import Any

import numpy as np

_TYPES = {"float32": "float", "float64": "double"}


def named(template: str, name: str) -> str:
    """@ becomes the model's name, and @@ that in capitals."""
    return template.replace("@@", name.upper()).replace("@", name)


def string(text: str) -> str:
    """Safe in a comment too. Octal escapes end after three digits, as hexadecimal ones do not."""
    safe = " !#$&'()+,-.:;<=>[]^_`{|}~"
    chars = (
        chr(b) if b < 128 and (chr(b).isalnum() or chr(b) in safe) else f"\\{b:03o}"
        for b in text.encode(errors="replace")
    )
    return '"' + "".join(chars) + '"'


@cache
def type_of(dtype: Any) -> str:
    return _TYPES.get(np.dtype(dtype).name, f"{np.dtype(dtype).name}_t")


def number(value: Any, dtype: Any = float) -> str:
    """Exactly. Infinity becomes the largest number."""
    if np.dtype(dtype).kind != "f":
        return f"({value + 1} - 1)" if value in (-(2**31), -(2**63)) else str(value)
    if math.isinf(value):
        value = math.copysign(float(np.finfo(dtype).max), value)
    digits, _, power = float(value).hex().partition("p")
    return f"{digits.rstrip('0')}p{power}" + "f" * (dtype == np.float32)


class Constants:
    """Defines arrays, and counts their bytes."""

    def __init__(self) -> None:
        self.n_bytes = 0

    def array(self, name: str, values: Any, dtype: Any) -> str:
        values = np.asarray(values).astype(dtype)
        self.n_bytes += values.nbytes
        items = values.ravel().tolist()
        is_plain = values.dtype.kind != "f" and (not items or values.min() > -(2**31))
        items = [*map(str, items)] if is_plain else [number(x, values.dtype) for x in items]
        count = 92 // (max(map(len, items), default=0) + 2)
        lines = ",\n".join(
            "    " + ", ".join(items[at : at + count]) for at in range(0, len(items), count)
        )
        return f"static const {type_of(dtype)} {name}[{values.size}] = {{\n{lines}\n}};\n"

    def strings(self, declaration: str, texts: list[str]) -> str:
        self.n_bytes += sum(len(text.encode(errors="replace")) + 5 for text in texts)
        return f"{declaration}[] = {{\n" + "".join(f"    {string(t)},\n" for t in texts) + "};\n"
