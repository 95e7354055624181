"""The first compile, the command's start once the kernels are cached, and Ctrl-C."""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import seconds, show, timed

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"


INTERRUPTED = """
import signal, time, numpy as np, brisknet as bn
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((5_000_000, 16), np.float32)
model = bn.MLPRegressor({sizes}, solver="{solver}", max_iter=1).fit(X[:99], X[:99, 0])
while True:
    try:
        print(time.time(), flush=True)
        model.set_params(max_iter=500).fit(X, X[:, 0])
    except KeyboardInterrupt:
        pass
"""


def ctrl_c_delays(sizes, solver):
    """Interrupt a large fit at several moments: while it encodes, shuffles and trains."""
    command, delays = [sys.executable, "-c", INTERRUPTED.format(sizes=sizes, solver=solver)], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        for wait in (0.1, 0.4, 0.7, 1.0, 1.3, 2.0):
            time.sleep(wait)
            sent = time.time()
            process.send_signal(signal.SIGINT)
            delays.append(float(process.stdout.readline()) - sent)
        process.kill()
    return delays


def main(data):
    with tempfile.TemporaryDirectory() as folder:

        def python(*args):
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            options = {"cwd": folder, "env": environment, "check": True, "capture_output": True}
            return subprocess.run([sys.executable, *args], **options)

        train = ("-m", "brisknet", "train", PENGUINS)
        cold, first = timed(python, *train)
        assert b"compiling" in first.stderr
        warm = seconds(lambda: python(*train))
        predict = seconds(lambda: python("-m", "brisknet", "predict", "penguins.brisk", PENGUINS))
        usage = seconds(lambda: python("-m", "brisknet", "--help"))
        # Without pandas, which scikit-learn would import too if it is installed.
        code = "import sys; sys.modules['pandas'] = None; import sklearn.neural_network"
        bare, full = (
            seconds(lambda: python("-c", code)),
            seconds(lambda: python("-c", code.split("; ")[-1])),
        )
    cases = itertools.product([(32,), (1024, 1024)], ["adam", "lbfgs"])
    delays = [delay for case in cases for delay in ctrl_c_delays(*case)]
    show(
        "Start-up, seconds",
        ["Command", "Time", "Of the import"],
        [
            [name, took, took / bare]
            for name, took in [
                ("import sklearn.neural_network", bare),
                ("the same with pandas installed", full),
                ("first train on penguins, compiling", cold),
                ("train on penguins", warm),
                ("predict on penguins", predict),
                ("--help", usage),
            ]
        ],
        "Targets: the first run under 15 s; then train within 1.5x the import.",
        f"The slowest answer to Ctrl-C took {max(delays):.3f} s (target 0.5).",
    )
