from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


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
