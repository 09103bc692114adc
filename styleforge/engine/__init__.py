"""Inference from tensors to tensors: the Stylizer, and the plan by which it runs a network.

`ir` has the types that all paths share. `cuda`, `sm90` and `cpu` are the paths, and `reference`
runs the same plan in stock PyTorch. docs/engine.md explains the design.
"""
