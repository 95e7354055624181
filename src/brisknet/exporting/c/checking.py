"""Compiles exported C with a small driver, and compares its results with the model's."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from brisknet.exporting.c import floats, integers
from brisknet.exporting.c.text import named
from brisknet.exporting.comparing import compare
from brisknet.exporting.results import ExportError
from brisknet.fixed.model import FixedModel
from brisknet.model.cells import numeric_codes
from brisknet.model.model import Model
from brisknet.model.probes import probe_rows
from brisknet.model.table import Table

_ROWS = 1000
FLAGS = "-std=c99", "-O2", "-Wall", "-Wextra", "-Werror"

# For each row of doubles that it reads, it writes the flag, the results, and what `more` adds.
_DRIVER = """#include <stdio.h>
#include "%(header)s"
static void put(double x) { fwrite(&x, sizeof x, 1, stdout); }
#define PUT(array) for (size_t n = 0; n < sizeof array / sizeof *array; n++) put((double)array[n])
int main(void) {
    static double row[@@_COLUMNS], results[@@_TARGETS];
    while (fread(row, sizeof row, 1, stdin) == 1) {
        put(@_predict(row, results));
        PUT(results);%(more)s
    }
    return 0;
}
"""
_OUTPUTS = """
        static %s inputs[@@_INPUTS];
        static %s outputs[@@_OUTPUTS];
        @_encode(row, inputs);
        @_network(inputs, outputs);"""
_SHARES = """
        static double shares[@@_PROBABILITIES];
        @_probabilities(outputs, shares);
        PUT(shares);"""
_COUNTS = """
        static int32_t counts[@@_COLUMNS];
        static @_value values[@@_TARGETS];
        for (int c = 0; c < @@_COLUMNS; c++)
            counts[c] = row[c] > -2e9 && row[c] < 2e9 ? (int32_t)row[c] : @@_GAP;
        put(@_predict_counts(counts, values));
        PUT(values);"""


def raw_rows(model: Model, rows: Table) -> np.ndarray:
    """As the C reads them: numbers with their missing codes, level numbers and seconds."""
    missing = model.encoding.missing
    lines = [
        column.read(rows.column(n), missing if column.kind in ("category", "date") else ())[0]
        for n, column in enumerate(model.encoding.columns)
    ]
    return np.column_stack(lines).astype(float)


def _run(
    model: Model, name: str, files: dict[Path, bytes], X: np.ndarray, command: Sequence[str]
) -> np.ndarray:
    if isinstance(model, FixedModel):
        more = _OUTPUTS % ("int16_t", "int32_t") + "\n        PUT(inputs);\n        PUT(outputs);"
        more += "" if integers.why_no_counts(model) else _COUNTS
    else:
        more = (_OUTPUTS % ("@_real", "@_real") + _SHARES) * bool(floats.n_shares(model.decoding))
    (source, header), driver = (path.name for path in files), "+driver.c"
    with tempfile.TemporaryDirectory() as folder:
        text = _DRIVER % {"header": header, "more": more}
        Path(folder, driver).write_text(named(text, name))
        for path, content in files.items():
            Path(folder, path.name).write_bytes(content)
        libraries = [] if isinstance(model, FixedModel) else ["-lm"]
        steps = [*command, f"./{source}", driver, "-o", "driver", *libraries], [f"{folder}/driver"]
        for step in steps:
            done = subprocess.run(step, cwd=folder, input=X.tobytes(), capture_output=True)
            if done.returncode or done.stderr:
                raise ExportError(f"The C failed: {done.stderr.decode(errors='replace'):.500}")
    return np.frombuffer(done.stdout).reshape(len(X), -1)


def _wanted_bits(model: FixedModel, rows: Table, X: np.ndarray) -> np.ndarray:
    decoding, network = model.decoding, model.integers

    def results(outputs: np.ndarray) -> np.ndarray:
        if decoding.task == "regression":
            return outputs + network.offsets
        is_each = network.n_outputs == decoding.n_targets
        return outputs > model.threshold if is_each else outputs.argmax(axis=1)

    outputs = model.outputs(rows)
    final = model.predict(rows) if decoding.task == "regression" else results(outputs)
    parts = [model.out_of_range(rows), final, model.encode(rows), outputs]
    if not integers.why_no_counts(model):
        counts = np.where(np.abs(X) < 2e9, np.trunc(X), np.nan)
        numeric = [column.kind != "category" for column in model.encoding.columns]
        counts[np.isin(counts, numeric_codes(model.encoding.missing)) & numeric] = np.nan
        flags = model.encoding.uncovered(counts) >= 0
        parts += [flags, results(network.run(network.inputs.codes(counts)))]
    return np.column_stack(parts).astype(float)


def compare_on(
    model: Model, name: str, files: dict[Path, bytes], rows: Table, command: Sequence[str]
) -> str:
    """`command` is the compiler with its flags. Raise if the results differ."""
    X, count = raw_rows(model, rows), model.decoding.n_targets
    found = _run(model, name, files, X, command).copy()
    found[:, 0] = found[:, 0] > 0
    if not isinstance(model, FixedModel):
        results, flags = found[:, 1 : 1 + count], found[:, 0] > 0
        if model.decoding.task == "regression":
            return compare(model, rows, None, results, flags)
        return compare(model, rows, results, found[:, 1 + count :], flags)
    if not integers.why_no_counts(model):
        found[:, -1 - count] = found[:, -1 - count] > 0
    if wrong := np.count_nonzero((found != _wanted_bits(model, rows, X)).any(axis=1)):
        raise ExportError(f"The C differs from the model in {wrong:,} of {len(X):,} rows.")
    return "no bit differs"


def check(model: Model, name: str, files: dict[Path, bytes]) -> str:
    if not (compiler := shutil.which("cc")):
        return "Not checked: there is no C compiler, cc."
    rows = probe_rows(model, _ROWS)
    outcome = compare_on(model, name, files, rows, [compiler, *FLAGS])
    return f"Checked by compiling it with cc, on {_ROWS:,} made-up rows: {outcome}."
