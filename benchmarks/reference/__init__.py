"""Pure-NumPy versions of the kernels: the tests check against them, and benchmarks race them."""
