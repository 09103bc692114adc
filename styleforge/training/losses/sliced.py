"""The sliced Wasserstein distance between a picture's feature vectors and a painting's."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.training.losses.base import sample_vectors, vectors

DIRECTIONS = 64
SORTED = 4096
"""The longest list that is sorted: up to this, PyTorch sorts each within one thread block."""
BANK = 4 * SORTED
"""The number of feature vectors that are kept of each painting, for each tap (feature map)."""
PATCH = 7


class SlicedDistance:
    """The mean distance over several taps. `paintings` gives the results of `taps_of_tiles`."""

    def __init__(
        self, paintings: Iterable[Sequence[Tensor]], decorrelate: bool = False, once: bool = False
    ) -> None:
        """A distance that is measured only `once` keeps no more vectors than it sorts."""
        count = SORTED if once else BANK
        banks = [[sample_vectors(tap, count) for tap in taps] for taps in paintings]
        self._targets = [_Target(tap, decorrelate) for tap in zip(*banks, strict=True)]

    def __call__(self, taps: Sequence[Tensor], styles: Tensor) -> Tensor:
        pairs = zip(self._targets, taps, strict=True)
        return torch.stack([target.distance(tap, styles) for target, tap in pairs]).mean(0)


class _Target:
    """The distribution of one tap's feature vectors in each painting."""

    def __init__(self, banks: Sequence[Tensor], decorrelate: bool) -> None:
        self._bank = torch.cat(list(banks))  # (styles, BANK, channels)
        centred = self._bank - self._bank.mean(1, keepdim=True)
        axes = torch.eye(centred.shape[2], device=centred.device)
        if decorrelate:
            axes = torch.linalg.eigh((centred.mT @ centred).cpu()).eigenvectors.to(axes.device)
        std = (centred @ axes).std(1, keepdim=True)
        # This evens out the axes without amplifying nearly constant ones, and makes the variance 1.
        scale = 1 / (std + 0.3 * std.mean(2, keepdim=True) + 1e-3)
        self._axes = axes * scale / ((std * scale).square().mean(2, keepdim=True).sqrt() + 1e-2)

    def distance(self, features: Tensor, styles: Tensor) -> Tensor:
        step = math.ceil(features.shape[2] / math.isqrt(SORTED))
        ours = vectors(features[:, :, ::step, ::step])
        chosen = torch.randint(self._bank.shape[1], (SORTED,), device=styles.device)
        theirs = self._bank[styles[:, None], chosen]
        directions = F.normalize(torch.randn(DIRECTIONS, ours.shape[2], device=ours.device), dim=1)
        directions = directions @ self._axes[styles].mT
        ours, theirs = ((directions @ each.mT).sort().values for each in (ours, theirs))
        return (ours - F.adaptive_avg_pool1d(theirs, ours.shape[2])).square().mean((1, 2))


def patches(image: Tensor) -> list[Tensor]:
    """Returns the pixel patches at full, half and quarter size, each as (N, 3 · PATCH², h, w)."""
    taps = []
    for scale, stride in ((1, 4), (2, 2), (4, 2)):
        windows = F.avg_pool2d(image, scale).unfold(2, PATCH, stride).unfold(3, PATCH, stride)
        taps.append(windows.flatten(4).permute(0, 1, 4, 2, 3).flatten(1, 2))
    return taps
