"""The operators, and the engine's convolutions, on kernels/cpu."""
