"""The simulator in Triton, for a GPU."""
