"""`read_table` and each command on odd shapes, beside the script that a user would write."""

import compileall
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import scipy.io.arff
import scipy.sparse
from common import show
from shapes import least_seconds, survey

import brisknet as bn

READ = "import joblib, pandas as pd; X = pd.read_csv('t.csv', engine='{}'); y = X.pop('y')\n"
TRAIN = """
from sklearn.neural_network import MLPClassifier
from tables import make_pipeline, preparation
model = MLPClassifier((64,), max_iter={}, tol=0)
joblib.dump(make_pipeline(preparation(X), model).fit(X, y), 'peer')
"""
PREDICT = "pd.DataFrame({'y': joblib.load('peer').predict(X)}).to_csv('o.csv', index=False)"
EVALUATE = """
from sklearn import metrics
model = joblib.load('peer')
shares = model.predict_proba(X); found = model.classes_[shares.argmax(1)]
print((found == y).mean(), metrics.balanced_accuracy_score(y, found), metrics.log_loss(y, shares))
"""
QUANTIZE = """
import scripts
model = joblib.load('peer')
scripts.write_onnx(model[1], 'f.onnx')
scripts.quantize_onnx('f.onnx', 'q.onnx', scripts.prepared_parts(model, X))
"""
ROWS = """import joblib, numpy as np, scripts
model = joblib.load('peer')[1]
X = np.random.default_rng(0).standard_normal((1000, model.n_features_in_), 'f')
"""
ONNX = """import onnxruntime
scripts.write_onnx(model, 'f.onnx')
found = onnxruntime.InferenceSession('f.onnx').run(None, {'X': X})[0].ravel()
print(np.mean(found == model.predict(X)))
"""
# It compiles the result. Its own `predict` fails on 5,000 features, so it runs no rows.
EMLEARN = "import emlearn; emlearn.convert(model, method='loadable').save(file='e.h')"
CONSENSUS = """
import scripts
from tables import preparation
scripts.ring_of_four(preparation(X).fit_transform(X), pd.get_dummies(y), 64, 20)
"""
# Each reads the file and writes one column of numbers with all their digits.
COPIES = {
    "pandas": "import pandas as pd; (pd.read_csv('t.csv').x0 / 3).to_csv('o.csv', index=False)",
    "Polars": "import polars as pl; (pl.read_csv('t.csv')[:, :1] / 3).write_csv('o.csv')",
}


def python(folder, code):
    code = f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n{code}"
    return partial(
        subprocess.run, [sys.executable, "-c", code], cwd=folder, check=True, capture_output=True
    )


def command(folder, line):
    args = [sys.executable, "-m", "brisknet", *line.split()]
    return partial(subprocess.run, args, cwd=folder, check=True, capture_output=True)


def reading_cases(frame, folder):
    def case(name, file, *peers):
        return f"read_table, {name}", *(partial(f, folder / file) for f in (bn.read_table, *peers))

    yield case("CSV", "t.csv", pd.read_csv, partial(pd.read_csv, engine="pyarrow"))
    frame.write_parquet(folder / "t.parquet")
    yield case("Parquet", "t.parquet", pd.read_parquet)
    frame = frame[: 2_000_000 // frame.width]
    frame.write_csv(folder / "de.csv", separator=";", decimal_comma=True)
    yield case("decimal commas", "de.csv", partial(pd.read_csv, sep=";", decimal=","))
    frame.write_csv(folder / "t.txt", separator=" ")
    yield case("aligned", "t.txt", partial(pd.read_csv, sep=r"\s+"))
    frame = frame[: 200_000 // frame.width]
    frame.to_pandas().to_excel(folder / "t.xlsx", index=False)
    yield case("Excel", "t.xlsx", partial(pd.read_excel, engine="calamine"))
    if pl.String not in frame.dtypes:
        head = "".join(f"@attribute {name} numeric\n" for name in frame.columns)
        (folder / "t.arff").write_text(
            f"@relation t\n{head}@data\n{frame.write_csv(include_header=False)}"
        )
        yield case("ARFF", "t.arff", scipy.io.arff.loadarff)


def cases(folder, X, y):
    if scipy.sparse.issparse(X):
        return
    frame = pl.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=y))
    frame.write_csv(folder / "t.csv")
    yield from reading_cases(frame, folder)
    ours, epochs = partial(command, folder), 1 if len(y) > 1e6 else 5
    read = READ.format("c" if X.shape[1] > 1000 else "pyarrow")
    plain = "t.csv --task classification --hidden 64 --bins 0"
    calls = (
        ours(
            f"train {plain} --max-iter {epochs} --batch-size 200 --no-early-stopping "
            "--test-fraction 0"
        ),
        python(folder, read + TRAIN.format(epochs)),
    )
    yield "train", *calls
    yield "predict", ours("predict t.brisk t.csv -o o.csv"), python(folder, read + PREDICT)
    yield "evaluate", ours("evaluate t.brisk t.csv"), python(folder, read + EVALUATE)
    yield "info", ours("info t.brisk"), python(folder, "import joblib; print(joblib.load('peer'))")
    yield "quantize", ours("quantize t.brisk t.csv"), python(folder, read + QUANTIZE)
    yield "export, ONNX, checked", ours("export t.brisk m.onnx"), python(folder, ROWS + ONNX)
    yield "export, C, checked", ours("export t-fixed.brisk m.c"), python(folder, ROWS + EMLEARN)
    yield "plan", ours(f"plan {plain}")
    yield (
        "consensus, 20 rounds",
        ours(f"consensus {plain} --nodes 4 --max-rounds 20 -o c.brisk"),
        python(folder, read + CONSENSUS),
    )


def million_rows(folder):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({f"x{n}": rng.standard_normal(1_000_000).round(4) for n in range(9)})
    frame = frame.with_columns(kind=rng.choice(["red", "green", "dark grey"], len(frame)))
    frame.write_csv(folder / "t.csv")
    target = pl.col("x0") * pl.col("x1") + rng.standard_normal(len(frame)) / 3
    frame.with_columns(y=target)[:5000].write_csv(folder / "train.csv")
    models = {
        "One layer of 64": "--quick --hidden 64 --bins 0",
        "--quick": "--quick",
        "Default": "",
    }
    for name, options in models.items():
        command(folder, f"train train.csv {options}")()
        calls = [command(folder, "predict train.brisk t.csv -o o.csv")]
        calls += [python(folder, code) for code in COPIES.values()]
        ours, *copies = np.min([least_seconds(calls, 0) for _ in range(3)], axis=0).tolist()
        size = sum(net.weights.size for net in bn.load(folder / "train.brisk").model_.networks)
        yield [name, f"{size:,}", ours, *(ours / copy for copy in copies)]


def main(data):
    compileall.compile_dir(Path(bn.__file__).parent, quiet=1)  # As pip leaves it.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        survey("Files and commands", partial(cases, Path(folder)))
        header = ["Model", "Weights", "Seconds", *(f"Over {name} alone" for name in COPIES)]
        show("predict on a million rows of CSV", header, million_rows(Path(folder)), "Target: 2.")
