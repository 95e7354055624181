import io
import os
import re
import shutil
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"

if not shutil.which("nvidia-smi"):  # Triton reads this once, when anything first imports it.
    os.environ.setdefault("TRITON_INTERPRET", "1")


def read_example(name):
    import pandas as pd  # Here, so that the kernel tests run where only Numba is installed.

    frame = pd.read_csv(EXAMPLES / name)
    return frame.iloc[:, :-1], frame.iloc[:, -1]


@pytest.fixture
def penguins():
    return read_example("penguins.csv")


@pytest.fixture
def concrete():
    return read_example("concrete.csv")


@dataclass
class Result:
    status: int
    out: str
    err: str

    def scores(self, name):
        return [
            float(x)
            for x in re.search(rf"^  {name}.*?((?: +-?[\d.]+)+)$", self.out, re.M)[1].split()
        ]

    def frame(self):
        import pandas as pd

        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    from brisknet.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*args, status=0):
        monkeypatch.setattr(sys, "argv", ["brisknet", *map(str, args)])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return Result(status, out, re.sub(".*compiling.*\n", "", err))

    return call


@pytest.fixture
def card():
    """A GPU's device, or else the CPU standing in for one."""
    import stand_in

    with stand_in.card_or_cpu() as device:
        yield device


@pytest.fixture(autouse=True, scope="module")
def environment():
    """A local Dask cluster sets OMP_NUM_THREADS, which would leave later tests one thread."""
    with patch.dict(os.environ):
        yield
