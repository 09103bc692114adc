"""Inference from tensors to tensors: the Stylizer, and the plan by which it runs a network.

`ir` has the types that all paths share. `sm90`, `sm80`, `cuda` and `cpu` are the paths, `gemm` is
what the first two share, and `reference` runs the same plan in stock PyTorch. docs/engine.md
explains the design.
"""
