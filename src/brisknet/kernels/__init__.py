"""All Numba and LLVM code. Kernels trust their arguments: `core` checks them."""
