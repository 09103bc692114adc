"""The implicit GEMM that the `sm80` and `sm90` paths share: its tiling, weights and launch."""
