"""Learns one more style, by fitting the norms' scales and shifts on the bundled convolutions."""

import contextlib
import functools
import math
import numbers
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from styleforge.errors import StyleForgeError
from styleforge.media.reading import ImageLike, read_image
from styleforge.networks import check_network
from styleforge.networks.base import Network
from styleforge.runtime.backends import choose_backend, planned_backend, reason_against
from styleforge.runtime.devices import DeviceLike, choose_device
from styleforge.runtime.graphs import Graph
from styleforge.styles.store import bundled_styles, find_blend, v1_styles
from styleforge.styles.style import Style, Weights, check_name
from styleforge.training.data import fitting_photos, prepare_painting, random_crops
from styleforge.training.features import ResNet18
from styleforge.training.losses import loss_class
from styleforge.training.model import drop_inner_biases, forward_with, split_norms
from styleforge.training.pretrained import load_loss_network
from styleforge.training.recipes import STYLE_TERMS, LossWeights, Recipe
from styleforge.training.settings import default_schedule
from styleforge.training.steadiness import paint_with_flicker_loss
from styleforge.training.style_image import as_painting

RECIPE = Recipe("", "learned", size=480, loss=LossWeights(content=0.12, light=0.18, colour=0.03))
LOSS_NETWORK = ResNet18
"""The default, because a CPU runs it quickly."""
RATE, WARM_UP_STEPS = 5e-2, 5
MIN_STYLE_WEIGHT = 0.3
"""The style loss of a plaid or a logo stays far above a painting's and would dissolve the subject,
so it is weighted down. Below this weight it would merely tint."""
MAX_SIDE = 2048
"""The painting is read at no more than this, before it is scaled to the recipe's size."""


class Progress(NamedTuple):
    step: int
    steps: int
    loss: float
    style: Style
    """The style as it is after this step."""


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The optional arguments of `styleforge.learn`."""

    photos: ImageLike | Iterable[ImageLike] | None = None
    network: str | None = None
    steps: int | None = None
    backend: str = "auto"
    device: DeviceLike = None
    loss_weights: str | os.PathLike[str] | None = None


class StyleFitter:
    """Learns a style as the caller iterates over it. The caller may stop at any time.

    A different thread may ask for each report. Until its first step a fitter has not touched its
    device, and can be sent to another process.
    """

    @torch.inference_mode(False)
    def __init__(self, painting: ImageLike, name: str, options: FitOptions) -> None:
        """Checks and reads everything else before it fetches the loss network."""
        check_name(name)
        steps, backend = options.steps, options.backend
        if steps is not None and (not isinstance(steps, numbers.Integral) or steps < 1):
            raise StyleForgeError(f"steps must be a whole number above 0, not {steps!r}.")
        self.requested_backend, self.device = backend, choose_device(options.device)
        planned_backend(backend, reason := reason_against(backend, self.device, trains=True))
        self._name, self._schedule = name, default_schedule(self.device.type)
        self.steps, self._done = steps or self._schedule.steps, 0
        if options.network is not None:
            check_network(options.network)
        picture = as_painting(read_image(painting, MAX_SIDE), RECIPE.size)
        self._target = prepare_painting(picture, RECIPE)
        self._photos = fitting_photos(options.photos)
        own_copy = Path(options.loss_weights) if options.loss_weights else None
        self._loss_network = load_loss_network(own_copy, LOSS_NETWORK)
        # A loss network reaches more of a picture's colours on convolutions that it has trained.
        styles = v1_styles() if isinstance(self._loss_network, ResNet18) else bundled_styles()
        ((self._start, _),) = find_blend(dict.fromkeys(styles, 1)).parts(options.network)
        self._sizes = {name: len(tensor) for name, tensor in self._start.norms.items()}
        self.backend = choose_backend(backend, reason)
        self._graph: Graph | None = None

    def __iter__(self) -> Iterator[Progress]:
        steps, every, shared = self.steps, self._schedule.report_every, self._start.convolutions
        if self._done == 0:
            self._set_up()
        while self._done < steps:
            with self._seeded():
                losses = [self._step() for _ in range(min(every, steps - self._done))]
            loss = torch.stack(losses).mean().item()
            if not math.isfinite(loss) or not self._style.half().isfinite().all():
                raise StyleForgeError(f"Learning diverged by step {self._done}.")
            halves = self._style.detach().cpu().half()  # A style file holds float16.
            weights = {shared.network: Weights(shared, split_norms(halves, self._sizes))}
            yield Progress(self._done, steps, loss, Style(self._name, self._name, "", weights))

    @torch.inference_mode(False)
    def _set_up(self) -> None:
        device, start = self.device, self._start
        self._style = torch.cat(list(start.norms.values())).float().to(device).requires_grad_()
        self._network = _frozen(start, self.backend).to(device)
        self._photos = self._photos.to(device)
        self._rate = torch.zeros((), device=device)
        self._adam = torch.optim.Adam(
            [self._style], self._rate, (0.9, 0.99), fused=True, capturable=device.type == "cuda"
        )
        features, target = self._loss_network.to(device), self._target.to(device)
        objective = loss_class(features)
        with self._seeded():
            self._loss = objective(features, [target], [RECIPE.loss], self._schedule.crop)

    def _step(self) -> Tensor:
        done, steps = self._done, self.steps
        factor = min((done + 1) / WARM_UP_STEPS, 1, 2 * (1 - done / steps))
        self._rate.fill_(RATE * factor)
        if self.device.type == "cuda" and done == 1:  # A capture needs one eager step first.
            torch.cuda.empty_cache()  # A capture cannot reclaim earlier graphs' memory.
            self._graph = Graph(self._optimise, (), _capture_stream(self.device))
        self._done += 1
        return (self._graph or self._optimise)()

    @torch.inference_mode(False)  # This also turns gradients on.
    def _optimise(self) -> Tensor:
        photos = random_crops(self._photos, self._schedule.batch, self._schedule.crop)
        norms = split_norms(self._style, self._sizes)
        painted, flicker = paint_with_flicker_loss(
            self._network, lambda batch, _: forward_with(self._network, norms, batch) / 255, photos
        )
        flicker = self._loss.flicker_weight * flicker
        only_style = photos.new_zeros(len(photos), dtype=torch.long)
        boldness = photos.new_full([len(photos)], RECIPE.boldness)
        terms = self._loss.terms(painted, photos / 255, only_style, boldness).mean(0)
        style, content = terms[:STYLE_TERMS].sum(), terms[STYLE_TERMS:].sum()
        weight = (self._loss.style_floor / style.detach()).clamp(MIN_STYLE_WEIGHT, 1)
        loss = content + flicker + style * weight
        (self._style.grad,) = torch.autograd.grad(loss, self._style)
        nn.utils.clip_grad_norm_(self._style, 1.0)
        self._adam.step()
        return (terms.sum() + flicker).detach()

    @contextlib.contextmanager
    def _seeded(self) -> Iterator[None]:
        """Gives every fit the same random numbers, and leaves the caller's generators alone."""
        gpus = [self.device.index] if self.device.type == "cuda" else []
        with torch.random.fork_rng(gpus), torch.cuda.device(gpus[0] if gpus else -1):
            torch.default_generator.manual_seed(self._done)
            if gpus:
                torch.cuda.manual_seed(self._done)
            yield


@functools.cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """Returns the stream that all fits share, since cuBLAS keeps 64 MB for good per stream."""
    return torch.cuda.Stream(device, priority=-1)


def _frozen(weights: Weights, backend: str) -> Network:
    network = weights.build()
    drop_inner_biases(network)
    return network.use_operators(backend) if backend == "fused" else network
