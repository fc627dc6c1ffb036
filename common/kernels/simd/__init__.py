"""Vectors of 16 lanes for numba, and how kernels are compiled. Nothing here knows the codec."""
