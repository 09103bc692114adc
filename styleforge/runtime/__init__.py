"""Compile, cache and launch CUDA kernels, and say whether they can run here."""
