"""The statistics that every norm is made from.

The moments of a set of values are its count, its mean and its centred sum of squares.
"""

import torch
from torch import Tensor

MOMENTS = 3
"""The length of the last axis of a tensor of moments."""


def merge_moments(partials: Tensor, groups: int) -> Tensor:
    """Merges (N, C, parts, 3) over the parts and over each group's channels, to (N, groups, 3)."""
    count, mean, squares = partials.reshape(len(partials), groups, -1, MOMENTS).unbind(3)
    total = count.sum(2, keepdim=True)
    first = mean[..., :1]  # Summing about this gives a constant group exactly its value as a mean.
    centre = first + (count / total * (mean - first)).sum(2, keepdim=True)
    spread = (squares + count * (mean - centre) ** 2).sum(2, keepdim=True)
    return torch.cat([total, centre, spread], 2)
