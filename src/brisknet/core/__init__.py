"""Networks, their objective, and the threads that run the kernels."""
