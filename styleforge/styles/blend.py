"""Styles mixed by weight."""

import functools
import logging
import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from styleforge.errors import StyleForgeError
from styleforge.styles.convolutions import Convolutions
from styleforge.styles.style import Style, Weights, check_boldness

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Blend:
    """One or more styles, each with its share."""

    shares: tuple[tuple[Style, float], ...]
    """The shares add up to one."""
    boldness: float | None = None
    """The boldness of all the styles. None leaves each at its own default."""
    files: tuple[Path, ...] = field(default=(), compare=False)
    """The files that its styles were read from, which no result may overwrite."""

    @classmethod
    def of(cls, weighted: Iterable[tuple[Style, object]]) -> "Blend":
        weights: dict[Style, float] = {}
        for style, weight in weighted:
            if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < math.inf:
                raise StyleForgeError(
                    f"The weight of {style.name} must be a number of 0 or more, not {weight!r}."
                )
            weights[style] = weights.get(style, 0) + float(weight)
        total = sum(weights.values())
        if not 0 < total < math.inf:
            raise StyleForgeError("A blend needs a style with a weight above 0.")
        return cls(tuple((style, weight / total) for style, weight in weights.items() if weight))

    def at(self, boldness: float | None) -> "Blend":
        """Returns the blend at this boldness, or for None as it is."""
        return self if boldness is None else replace(self, boldness=check_boldness(boldness))

    def has_dial(self, network: str | None = None) -> bool:
        """Returns whether boldness changes any of the styles."""
        return any(style.has_dial(self._or_default(network)) for style, _ in self.shares)

    @property
    def name(self) -> str:
        if len(self.shares) == 1:
            return self.shares[0][0].name
        return ",".join(f"{style.name}:{share:.3g}" for style, share in self.shares)

    @property
    def caption(self) -> str:
        """The name, along with the gallery's title if a single style has a different one."""
        title = self.shares[0][0].title if len(self.shares) == 1 else ""
        return self.name if title in ("", self.name) else f"{title} ({self.name})"

    @property
    def networks(self) -> list[str]:
        """The networks that all of the blend's styles have."""
        first, *others = (style.networks for style, _ in self.shares)
        return [network for network in first if all(network in each for each in others)]

    def parts(self, network: str | None = None) -> list[tuple[Weights, float]]:
        """Returns the mixed weights for each set of convolutions, with its share of the picture."""
        network = self._or_default(network)
        groups: dict[Convolutions, list[tuple[Weights, float]]] = {}
        for style, share in self.shares:
            weights = style.weights(network, boldness=self.boldness)
            if self.boldness is not None and not style.has_dial(network):
                _warn_of_no_dial(style.name)
            groups.setdefault(weights.convolutions, []).append((weights, share))
        return [mix(group) for group in groups.values()]

    def _or_default(self, network: str | None) -> str | None:
        return next(iter(self.networks), None) if network is None else network


@functools.lru_cache(maxsize=1024)  # The cache makes it warn once for each style.
def _warn_of_no_dial(name: str) -> None:
    log.warning("The style %s has no boldness dial, so boldness does not change it.", name)


def mix(group: list[tuple[Weights, float]]) -> tuple[Weights, float]:
    """Returns the weighted mean of styles on the same convolutions, and the sum of the shares."""
    first = group[0][0]
    if len(group) == 1:
        return group[0]
    shares = torch.tensor([share for _, share in group], dtype=torch.float64)
    factors = (shares / shares.sum()).float()
    norms = {
        name: (torch.stack([weights.norms[name] for weights, _ in group], 1) * factors).sum(1)
        for name in first.norms
    }
    return Weights(first.convolutions, norms), shares.sum().item()
