"""Writes a model as a C source and its header."""

from pathlib import Path

import numpy as np

from brisknet.exporting.c import checking, floats, integers, rows
from brisknet.exporting.c.text import Constants, named
from brisknet.exporting.results import Exported, identifier, write_all
from brisknet.fixed.model import FixedModel
from brisknet.model.model import Model
from brisknet.model.units import united_units
from brisknet.version import __version__

_HEADER = """/* Written by brisknet {version}. C99, with no heap and no shared state. */
#ifndef @@_H
#define @@_H
#include <stdint.h>
#ifdef __cplusplus
extern "C" {{
#endif

{columns}#define @@_COLUMNS {0}
#define @@_INPUTS {1}
#define @@_OUTPUTS {2}
#define @@_TARGETS {3}
{labels}{functions}
#ifdef __cplusplus
}}
#endif
#endif
"""
_LABELS = """/* By class number. With several targets, each has two. */
extern const char *const @_labels[];
"""


def write(model: Model, path: Path, check: bool) -> Exported:
    name, constants, decoding = identifier(path), Constants(), model.decoding
    if isinstance(model, FixedModel):
        functions, body = integers.declarations(model), integers.definitions(model, constants)
        n_inputs, multiplies = model.integers.n_inputs, model.integers.n_multiplies
        stack = 2 * (integers.n_values(model.integers) + n_inputs) + 4 * decoding.n_outputs
        reason = integers.why_no_counts(model)
        notes = [f"There is no {name}_predict_counts, since {reason}."] * bool(reason)
    else:
        functions, body = floats.declarations(model), floats.definitions(model, constants)
        n_inputs, notes = len(united_units(model.networks)[0]), []
        multiplies = sum(int(np.dot(net.widths[1:], net.widths[:-1])) for net in model.networks)
        stack = 2 * floats.widest(model) + n_inputs + decoding.n_outputs
        stack *= model.networks[0].dtype.itemsize
    if labels := [*map(str, decoding.plain_labels)]:
        body = constants.strings("const char *const @_labels", labels) + body
    sizes = len(model.encoding.columns), n_inputs, decoding.n_outputs, decoding.n_targets
    parts = {"columns": rows.column_list(model.encoding), "labels": _LABELS * bool(labels)}
    header = _HEADER.format(*sizes, version=__version__, functions=functions, **parts)
    header_path = path.with_suffix(".h")
    texts = {path: f'#include "{header_path.name}"\n\n{body}', header_path: header}
    files = {each: named(text, name).encode() for each, text in texts.items()}
    checked = checking.check(model, name, files) if check else None
    size = f"Flash: {constants.n_bytes:,} bytes of constants, and the code. RAM: about {stack:,} "
    size += f"bytes of arrays on the stack. {multiplies:,} multiplies a row."
    return Exported(write_all(files), [size, *notes], checked)
