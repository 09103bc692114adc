"""Compiles, caches and launches kernels on a GPU or a CPU, and says whether they can run here."""
