"""The first compile, and the command's start once the kernels are cached."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import seconds, show, timed

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"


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
    show(
        "Start-up, seconds",
        ["Command", "Time", "Of the import"],
        [
            [name, time, time / bare]
            for name, time in [
                ("import sklearn.neural_network", bare),
                ("the same with pandas installed", full),
                ("first train on penguins, compiling", cold),
                ("train on penguins", warm),
                ("predict on penguins", predict),
                ("--help", usage),
            ]
        ],
        "Targets: the first run under 15 s; then train within 1.5x the import.",
    )
