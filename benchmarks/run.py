"""Runs the benchmarks side by side with their peers. docs/benchmarks.md gives the method."""

import argparse
import os
import platform
import warnings
from importlib import import_module
from importlib.metadata import distributions, version
from pathlib import Path

PARTS = (
    "gradient",
    "fitting",
    "defaults",
    "unseen",
    "steps",
    "study",
    "racing",
    "choosing",
    "convergence",
    "searching",
    "farming",
    "predicting",
    "distances",
    "rbf",
    "digits",
    "consensus",
    "ranks",
    "imaging",
    "segmenting",
    "shipping",
    "circuits",
    "interfaces",
    "commands",
    "studying",
    "frames",
    "parts",
    "startup",
    "memory",
    "realmlp",
)
NEED_DATA = (
    "defaults",
    "racing",
    "choosing",
    "searching",
    "realmlp",
    "farming",
    "rbf",
    "digits",
    "consensus",
    "segmenting",
    "circuits",
)
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "TORCHINDUCTOR_FORCE_DISABLE_CACHES": "1",  # Its AVX-512 code would give wrong sums.
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument(
        "--data", type=Path, help=f"the folder of data sets, for {', '.join(NEED_DATA)}"
    )
    parser.add_argument("--avx2", action="store_true", help="hold us and the peers to AVX2")
    options = parser.parse_args()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow NumPy down.
        os.environ.pop(name, None)
    if options.avx2:
        os.environ.update(AVX2)
    warnings.filterwarnings("ignore", "Stochastic Optimizer")

    from brisknet.core.threads import thread_count
    from brisknet.kernels import target

    print(
        f"{target.CPU}, {8 * target.VECTOR_BYTES}-bit vectors, {thread_count(None)} threads;",
        end=" ",
    )
    packages = ("numba", "numpy", "scipy", "scikit-learn", "torch", "jax", "onnxruntime")
    installed = [name for name in packages if any(distributions(name=name))]
    print(f"Python {platform.python_version()},", ", ".join(f"{p} {version(p)}" for p in installed))
    for part in options.parts or PARTS:
        if part in NEED_DATA and options.data is None:
            print(f"Skipping `{part}`, which needs --data.")
        else:
            import_module(part).main(options.data)
