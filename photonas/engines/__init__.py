"""What trains a network: plain torch, which is the reference, and two accelerators of it.

`fused` runs several candidates in numba kernels on a CPU, and `cuda` as one graph on a GPU.
"""
