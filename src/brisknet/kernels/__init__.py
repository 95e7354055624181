"""All Numba and LLVM code. Kernels trust their arguments, which their callers check."""
