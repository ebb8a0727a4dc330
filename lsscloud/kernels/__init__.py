"""Numba kernels: NumPy arrays in and out, with no xarray, Dask or I/O."""
