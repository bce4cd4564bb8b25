"""The simulator in numba, for the CPU."""
