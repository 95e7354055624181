"""Runs the benchmarks side by side with their peers. docs/benchmarks.md gives the method."""

import argparse
import os
import platform
import warnings
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

PARTS = (
    "gradient",
    "fitting",
    "defaults",
    "unseen",
    "predicting",
    "interfaces",
    "startup",
    "memory",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--data", type=Path, help="a folder with tabular/, which `defaults` needs")
    options = parser.parse_args()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow NumPy down.
        os.environ.pop(name, None)
    warnings.filterwarnings("ignore", "Stochastic Optimizer")

    from brisknet.core.threads import thread_count
    from brisknet.kernels import target

    print(
        f"{target.CPU}, {8 * target.VECTOR_BYTES}-bit vectors, {thread_count(None)} threads;",
        end=" ",
    )
    packages = ("numba", "numpy", "scikit-learn", "torch", "jax", "onnxruntime")
    print(f"Python {platform.python_version()},", ", ".join(f"{p} {version(p)}" for p in packages))
    for part in options.parts or PARTS:
        if part == "defaults" and options.data is None:
            print("Skipping `defaults`, which needs --data.")
        else:
            import_module(part).main(options.data)
