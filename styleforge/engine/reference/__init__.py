"""Stock PyTorch: the `torch` backend, and the plan's steps as the reference for every path."""
