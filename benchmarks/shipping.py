"""Fixed point and generated C: what they lose on the real tables, and their speed."""

import contextlib
import logging
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import emlearn
import numpy as np
import tables
from common import best_of_turns, show, timed
from onnxruntime import quantization
from predicting import CASES, in_batches, session_of, twins
from scripts import onnx_model, quantize_onnx
from sklearn.model_selection import train_test_split

import brisknet as bn

# A row at a time, as on a device. It prints the least nanoseconds a row, and then the results.
DRIVER = """#include <stdio.h>
#include <time.h>
#include "%(header)s"
static %(type)s rows[2000][%(width)d];
static double results[2000];
int main(void) {
    double least = 1e9;
    if (!fread(rows, sizeof rows, 1, stdin)) return 1;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10, start; (start = clock()) < end;) {
        for (int i = 0; i < 2000; i++) %(call)s;
        __asm__ volatile("" ::: "memory");
        double each = (clock() - start) * 1e9 / CLOCKS_PER_SEC / 2000;
        least = each < least ? each : least;
    }
    printf("%%g", least);
    for (int i = 0; i < 2000; i++) printf(" %%g", results[i]);
}
"""
FLAGS = {"-O2": ["-O2"], "native": ["-O3", "-march=native"]}


def agreement_rows(data):
    for name, regression in (tables.TABLES | {"penguins.csv": False}).items():
        X, test, y, _ = train_test_split(*tables.read(data, name), random_state=0)
        kind = bn.MLPRegressor if regression else bn.MLPClassifier
        model = bn.CrossStoppingSearch(kind(random_state=0)).fit(X, y)
        wanted, row = model.predict(test), [name.partition(".")[0]]
        for bits in (12, 8):
            time, fixed = timed(bn.quantize, model, X, bits)
            error = 100 * tables.error(fixed.predict(test), wanted, regression)
            row.append(f"{error / wanted.std():.2f}% off" if regression else f"{100 - error:.2f}%")
        yield [*row, f"{fixed.integers.n_multiplies:,}", time]


def int8_sessions(proto, X, folder):
    """Static in both of its formats, and dynamic."""
    (model := folder / "float.onnx").write_bytes(proto.SerializeToString())
    for style in (*quantization.QuantFormat, None):
        if style is None:
            quantization.quantize_dynamic(model, folder / "q.onnx")
        else:
            unsigned = {"activation_type": quantization.QuantType.QUInt8}
            quantize_onnx(model, folder / "q.onnx", [X], quant_format=style, **unsigned)
        yield session_of((folder / "q.onnx").read_bytes())


def predict_row(sizes, activation, folder):
    X = np.random.default_rng(0).standard_normal((1_000_000, sizes[0]), np.float32)
    ours, _, layers = twins(sizes, activation, X)
    models = [*(bn.quantize(ours, X[:10_000], bits) for bits in (12, 8)), ours]
    peers = [
        partial(in_batches, session, X, size)
        for session in int8_sessions(onnx_model(layers, activation, sizes[-1]), X[:10_000], folder)
        for size in (16_384, 2048)
    ]
    calls = [partial(model.predict, X) for model in models]
    *own, floats, peer = best_of_turns([*calls, peers[np.argmin(best_of_turns(peers, 1))]], 4)
    return [figure for time in own for figure in (time * 1e3, floats / time, peer / time)]


def compiled(program, flags, X, header, call, *sources):
    """A function that runs it on X."""
    kind = {"f": "float", "d": "double"}[X.dtype.char]
    text = DRIVER % {"header": header, "type": kind, "width": X.shape[1], "call": call}
    program.with_name("main.c").write_text(text)
    build = ["cc", *flags, "-w", f"-I{emlearn.includedir}", "main.c", *sources, "-lm"]
    subprocess.run([*build, "-o", program], cwd=program.parent, check=True)
    return lambda: np.array(subprocess.check_output(program, input=X.tobytes()).split(), float)


def converted(network, folder):
    with contextlib.chdir(folder):  # emlearn builds in the current folder.
        return emlearn.convert(network, method="loadable")


def c_row(sizes, activation, folder):
    """Ours start from raw doubles and check their ranges. emlearn's scaling is folded in."""
    X = np.random.default_rng(0).standard_normal((2000, sizes[0]))
    ours, theirs, _ = twins(sizes, activation, X)
    converted(theirs, folder).save(file=str(folder / "peer.h"), name="peer")
    function = "eml_net_regress1" if sizes[-1] == 1 else "eml_net_predict"
    row, wanted = [], ours.predict(X)
    for flags in FLAGS.values():
        call = f"results[i] = {function}(&peer, rows[i], {sizes[0]})"
        runs = [compiled(folder / "peer", flags, X.astype("f"), "peer.h", call)]
        for name, model in (("fixed", bn.quantize(ours, X)), ("float", ours)):
            bn.export(model, folder / "m.c")
            call = "m_predict(rows[i], results + i)"
            runs.append(compiled(folder / name, flags, X, "m.h", call, "m.c"))
        printed = np.min([[run() for run in runs] for _ in range(10)], axis=0)
        assert np.isclose(printed[:, 1:], wanted, atol=0.02).mean(axis=1).min() > 0.99
        peer, fixed, floats = printed[:, 0].tolist()
        row += [fixed, peer / fixed, peer / floats]
    return row


def main(data):
    logging.disable(logging.WARNING)  # The quantiser's advice to prepare the graph.
    names = [f"{'-'.join(map(str, sizes))} {activation}" for sizes, activation in CASES]
    with tempfile.TemporaryDirectory() as folder:
        c_rows, rows = (
            [[name, *row(*case, Path(folder))] for name, case in zip(names, CASES, strict=True)]
            for row in (c_row, predict_row)
        )
    parts = "ms", "our float / fixed", "ONNX Runtime's int8 / fixed"
    header = ["Layers", *(f"{bits} bits: {part}" for bits in (12, 8) for part in parts)]
    show("predict in fixed point, a million rows", header, rows, "Targets: 1 and 2.")
    parts = "fixed, ns", "emlearn / fixed", "emlearn / float"
    header = ["Layers", *(f"{name}: {part}" for name in FLAGS for part in parts)]
    show("Generated C, a row at a time", header, c_rows, "Target: 2.")
    if data:
        header = ["Table", "12 bits", "8 bits", "Weights", "Seconds"]
        show("Agreement with the default search, on test rows", header, agreement_rows(data))
