"""The options of the Numba functions that Python calls."""

from numba import njit

# Cached on disk, and without the GIL so that threads run in parallel. A division by zero gives inf or NaN, as in NumPy.
compile_kernel = njit(cache=True, nogil=True, error_model="numpy")
