"""The training loss: a picture's distance from a painting's style and from a photo's content.

docs/training.md lists the terms.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.training.features import LossNetwork
from styleforge.training.recipes import LossWeights

DIRECTIONS = 64
SORTED = 4096
"""The longest list that is sorted: up to this, PyTorch sorts each within one thread block."""
BANK = 4 * SORTED
"""The number of feature vectors that are kept of each painting, for each tap (feature map)."""
PATCH = 7
JITTER = 8
"""Pictures are cropped by this many pixels at a random offset, so that the loss network's grid is
not learned."""
CONTENT_TAP = 2


class Target:
    """The distribution of one tap's feature vectors in each painting."""

    def __init__(self, banks: Sequence[Tensor], decorrelate: bool) -> None:
        self._bank = torch.stack(list(banks))  # (styles, BANK, channels)
        centred = self._bank - self._bank.mean(1, keepdim=True)
        axes = torch.eye(centred.shape[2], device=centred.device)
        if decorrelate:
            axes = torch.linalg.eigh((centred.mT @ centred).cpu()).eigenvectors.to(axes.device)
        std = (centred @ axes).std(1, keepdim=True)
        # This evens out the axes without amplifying nearly constant ones, and makes the variance 1.
        scale = 1 / (std + 0.3 * std.mean(2, keepdim=True) + 1e-3)
        self._axes = axes * scale / ((std * scale).square().mean(2, keepdim=True).sqrt() + 1e-2)

    def distance(self, features: Tensor, styles: Tensor) -> Tensor:
        """Returns the sliced Wasserstein distance of each sample's features from its painting's."""
        step = math.ceil(features.shape[2] / math.isqrt(SORTED))
        ours = _vectors(features[:, :, ::step, ::step])
        theirs = self._bank[styles[:, None], torch.randint(BANK, (SORTED,), device=styles.device)]
        directions = F.normalize(torch.randn(DIRECTIONS, ours.shape[2], device=ours.device), dim=1)
        directions = directions @ self._axes[styles].mT
        ours, theirs = ((directions @ each.mT).sort().values for each in (ours, theirs))
        return (ours - F.adaptive_avg_pool1d(theirs, ours.shape[2])).square().mean((1, 2))


class Loss:
    def __init__(
        self,
        network: LossNetwork,
        paintings: Sequence[Tensor],
        weights: Sequence[LossWeights],
        crop: int,
    ) -> None:
        self._network = network
        self._weights = torch.tensor(weights, device=paintings[0].device)
        banks = [self._banks(painting, crop - JITTER) for painting in paintings]
        self._targets = {
            term: [
                Target(tap, decorrelate=term == "detail")
                for tap in zip(*(each[term] for each in banks), strict=True)
            ]
            for term in banks[0]
        }

    def __call__(self, painted: Tensor, photos: Tensor, styles: Tensor) -> Tensor:
        """Returns the mean loss of a batch in 0–1. `styles` indexes each sample's painting."""
        return self.terms(painted, photos, styles).sum(1).mean()

    def terms(self, painted: Tensor, photos: Tensor, styles: Tensor) -> Tensor:
        """Returns the weighted terms as (N, terms), in the order of `LossWeights`.

        `styles` has an index for each sample, or a single one for all.
        """
        excess = (painted - painted.clamp(0, 1)).square().mean((1, 2, 3))
        painted, photos = _jitter(painted, photos)
        taps = self._taps(painted)
        terms = {
            term: torch.stack(
                [target.distance(tap, styles) for target, tap in zip(each, taps[term], strict=True)]
            ).mean(0)
            for term, each in self._targets.items()
        }
        subject = self._features(photos)[CONTENT_TAP].float()
        spread = subject.var((2, 3)).mean(1) + 1e-4
        terms["content"] = _squared_error(taps["style"][CONTENT_TAP], subject) / spread
        terms["light"] = _squared_error(_light(painted), _light(photos))
        terms["colour"] = _squared_error(_colour(painted), _colour(photos))
        terms["range"] = excess
        table = torch.stack([terms[name] for name in LossWeights._fields], dim=1)
        return table * self._weights[styles]

    def _features(self, image: Tensor) -> list[Tensor]:
        with mixed_precision(image.device):
            return self._network(image)

    def _taps(self, image: Tensor) -> dict[str, list[Tensor]]:
        """Returns the (N, channels, h, w) feature maps of each term that compares distributions."""
        patches = [_patches(F.avg_pool2d(image, 2**k), stride=2 if k else 4) for k in range(3)]
        return {
            "style": self._features(image),
            "patches": [each.flatten(1, 2) for each in patches],
            "detail": [(each - each.mean(2, keepdim=True)).flatten(1, 2) for each in patches],
        }

    def _banks(self, painting: Tensor, side: int) -> dict[str, list[Tensor]]:
        # The painting is cut into tiles as large as a sample. The loss network pads with zeros, so
        # features near an edge are unlike the rest. If the painting had a smaller share of them
        # than a sample has, the network would learn to paint a frame.
        taps = self._taps(_tiles(painting, side))
        vectors = {term: [_vectors(tap).flatten(0, 1) for tap in taps[term]] for term in taps}
        return {
            term: [each[torch.randint(len(each), (BANK,))] for each in vectors[term]]
            for term in taps
        }


def mixed_precision(device: torch.device) -> torch.autocast:
    """Autocasts to bfloat16 on GPUs that have it, without the cache, which breaks CUDA graphs."""
    fast = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.autocast(device.type, torch.bfloat16, enabled=fast, cache_enabled=False)


def _vectors(features: Tensor) -> Tensor:
    return features.flatten(2).mT.float()


def _patches(image: Tensor, stride: int) -> Tensor:
    """Returns the image's patches as (N, 3, PATCH², h, w)."""
    windows = image.unfold(2, PATCH, stride).unfold(3, PATCH, stride)
    return windows.flatten(4).permute(0, 1, 4, 2, 3)


def _tiles(painting: Tensor, side: int) -> Tensor:
    """Returns a batch of overlapping squares that cover a (1, 3, H, W) painting."""
    side = min(side, *painting.shape[2:])
    tops, lefts = (
        torch.linspace(0, length - side, math.ceil(length / side) + 1).int().tolist()
        for length in painting.shape[2:]
    )
    return torch.cat([painting[:, :, y : y + side, x : x + side] for y in tops for x in lefts])


def _jitter(*images: Tensor) -> list[Tensor]:
    # This crops by indices, since a slice's offset on the host would be frozen into the CUDA graph.
    device, side = images[0].device, images[0].shape[2] - JITTER
    offsets = torch.randint(JITTER + 1, (2, 1), device=device)
    rows, columns = offsets + torch.arange(side, device=device)
    return [image.index_select(2, rows).index_select(3, columns) for image in images]


def _light(image: Tensor) -> Tensor:
    return _standardise(F.avg_pool2d(image, 4).mean(1, keepdim=True))


def _colour(image: Tensor) -> Tensor:
    small = F.avg_pool2d(image, 8)
    return _standardise(small - small.mean(1, keepdim=True))


def _standardise(x: Tensor) -> Tensor:
    """Removes the mean and the scale, so that a painting can keep its palette.

    The loss then sees only what is lighter or redder than the rest of the picture.
    """
    x = x - x.mean((2, 3), keepdim=True)
    return x / ((x.square().mean((1, 2, 3), keepdim=True) + 1e-8).sqrt() + 0.02)


def _squared_error(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().mean((1, 2, 3))
