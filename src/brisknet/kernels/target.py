"""The vector width and register count of the processor that Numba compiles for."""

import llvmlite.binding as llvm
from numba.core import codegen, config

TRIPLE: str = llvm.get_process_triple()
CPU: str = config.CPU_NAME or llvm.get_host_cpu_name()
FEATURES: str = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
X86 = TRIPLE.startswith("x86_64")


def _vector_unit() -> tuple[int, int]:
    features = FEATURES.split(",")
    if TRIPLE.startswith(("aarch64", "arm64")):  # NEON is always there, and not always listed.
        return 16, 32
    if "+avx512f" in features:
        return 64, 32
    return (32 if "+avx" in features else 16), 16


VECTOR_BYTES, REGISTERS = _vector_unit()

# A block holds its sums, one row of the right operand and a broadcast value in registers.
BLOCK_ROWS = 6
BLOCK_VECTORS = (REGISTERS - 1) // (BLOCK_ROWS + 1)
