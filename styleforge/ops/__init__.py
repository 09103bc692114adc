"""Fused operators. Importing them starts no CUDA context and compiles nothing."""

from styleforge.ops.instance_norm import instance_norm

__all__ = ["instance_norm"]
