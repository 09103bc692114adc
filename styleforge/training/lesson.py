"""Learning one more style: new scales and shifts for the norms, on the bundled convolutions."""

import contextlib
import functools
import math
import numbers
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from styleforge.engine.graphs import Graph
from styleforge.errors import StyleForgeError
from styleforge.media.reading import ImageLike, read_image
from styleforge.networks import Network, on_operators
from styleforge.runtime.backends import choose_backend, planned_backend, reason_against
from styleforge.runtime.devices import DeviceLike, choose_device
from styleforge.styles.store import bundled_styles, find_blend
from styleforge.styles.style import Style, Weights, check_name
from styleforge.training.data import practice_photos, prepare_painting, random_crops
from styleforge.training.features import LossNetwork, load_loss_network
from styleforge.training.loss import Loss
from styleforge.training.model import drop_inner_biases, practise, split_norms
from styleforge.training.motif import as_painting
from styleforge.training.recipes import MANNER_TERMS, LossWeights, Recipe
from styleforge.training.steadiness import paint_with_twins


class Pace(NamedTuple):
    steps: int
    batch: int
    crop: int
    stint: int
    """Steps between two reports."""


GPU_PACE = Pace(steps=400, batch=4, crop=256, stint=40)
CPU_PACE = Pace(steps=320, batch=1, crop=192, stint=2)
"""For the same time, one large crop teaches more than two small ones."""
RECIPE = Recipe("", "lesson", size=480, loss=LossWeights(content=0.12, light=0.18, colour=0.03))
RATE, WARM_UP_STEPS = 5e-2, 5
REACH, LEAST_WEIGHT = 0.22, 0.3
"""About as near as the network gets to a painting's manner. A plaid or a logo stays much further
off, and would dissolve the subject, so it is weighed down: but only so far, or it merely tints."""
MAX_SIDE = 2048
"""Of the painting as it is read, before it is scaled to the recipe's size."""


class Progress(NamedTuple):
    step: int
    steps: int
    loss: float
    style: Style
    """As far as it has come."""


def default_pace(device: torch.device) -> Pace:
    return GPU_PACE if device.type == "cuda" else CPU_PACE


@torch.inference_mode(False)
def plan_lesson(
    painting: ImageLike, name: str, photos: ImageLike | Iterable[ImageLike] | None = None,
    network: str | None = None, steps: int | None = None, backend: str = "auto",
    device: DeviceLike = None, loss_network: str | os.PathLike[str] | None = None,
) -> "Lesson":  # fmt: skip
    """Check and read everything, and only then fetch the loss network."""
    check_name(name)
    if steps is not None and (not isinstance(steps, numbers.Integral) or steps < 1):
        raise StyleForgeError(f"steps must be a whole number above 0, not {steps!r}.")
    chosen = choose_device(device)
    planned_backend(backend, reason_against(backend, chosen, trains=True))
    pace = default_pace(chosen)
    ((start, _),) = find_blend(dict.fromkeys(bundled_styles(), 1)).parts(network)
    picture = as_painting(read_image(painting, MAX_SIDE), RECIPE.size)
    practice = practice_photos(photos)
    features = load_loss_network(Path(loss_network) if loss_network else None)
    pace = pace._replace(steps=steps or pace.steps)
    return Lesson(name, picture, practice, start, features, pace, backend, chosen)


class Lesson:
    """Iterate to learn, and stop at any time. Each stint may run in another thread.

    Until the first it has not touched its device, and can be sent to another process.
    """

    def __init__(
        self, name: str, painting: Image.Image, photos: Tensor, start: Weights,
        loss_network: LossNetwork, pace: Pace, backend: str, device: torch.device,
    ) -> None:  # fmt: skip
        self.backend = choose_backend(backend, reason_against(backend, device, trains=True))
        self.asked_for, self.device, self._name, self._pace = backend, device, name, pace
        self.steps, self._done = pace.steps, 0
        self._graph: Graph | None = None
        self._start, self._photos, self._loss_network = start, photos, loss_network
        self._sizes = {name: len(tensor) for name, tensor in start.norms.items()}
        self._target = prepare_painting(painting, RECIPE)

    def __iter__(self) -> Iterator[Progress]:
        pace, shared = self._pace, self._start.convolutions
        if self._done == 0:
            self._set_up()
        while self._done < pace.steps:
            with self._own_state():
                losses = [self._step() for _ in range(min(pace.stint, pace.steps - self._done))]
            loss = torch.stack(losses).mean().item()
            if not math.isfinite(loss) or not self._style.half().isfinite().all():
                raise StyleForgeError(f"Learning diverged by step {self._done}.")
            halves = self._style.detach().cpu().half()  # as a file will hold them
            weights = {shared.network: Weights(shared, split_norms(halves, self._sizes))}
            yield Progress(self._done, pace.steps, loss, Style(self._name, self._name, "", weights))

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
        with self._own_state():
            self._loss = Loss(features, [target], [RECIPE.loss], self._pace.crop)

    def _step(self) -> Tensor:
        done, steps = self._done, self._pace.steps
        factor = min((done + 1) / WARM_UP_STEPS, 1, 2 * (1 - done / steps))
        self._rate.fill_(RATE * factor)
        if self.device.type == "cuda" and done == 1:  # one step has run, as a capture needs
            torch.cuda.empty_cache()  # of earlier lessons' graphs, which a capture cannot reclaim
            self._graph = Graph(self._descend, (), _capture_stream(self.device))
        self._done += 1
        return (self._graph or self._descend)()

    @torch.inference_mode(False)  # which also turns gradients on
    def _descend(self) -> Tensor:
        photos = random_crops(self._photos, self._pace.batch, self._pace.crop)
        norms = split_norms(self._style, self._sizes)
        painted, flicker = paint_with_twins(
            self._network, lambda batch, _: practise(self._network, norms, batch) / 255, photos
        )
        only_style = torch.zeros(1, dtype=torch.long, device=self.device)
        terms = self._loss.terms(painted, photos / 255, only_style).mean(0)
        manner, subject = terms[:MANNER_TERMS].sum(), terms[MANNER_TERMS:].sum()
        loss = subject + flicker + manner * (REACH / manner.detach()).clamp(LEAST_WEIGHT, 1)
        (self._style.grad,) = torch.autograd.grad(loss, self._style)
        nn.utils.clip_grad_norm_(self._style, 1.0)
        self._adam.step()
        return (terms.sum() + flicker).detach()

    @contextlib.contextmanager
    def _own_state(self) -> Iterator[None]:
        """The same random numbers for every lesson, and none of them from the caller's."""
        gpus = [self.device.index] if self.device.type == "cuda" else []
        with torch.random.fork_rng(gpus), torch.cuda.device(gpus[0] if gpus else -1):
            torch.default_generator.manual_seed(self._done)
            if gpus:
                torch.cuda.manual_seed(self._done)
            yield


@functools.cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all lessons, since cuBLAS keeps 64 MB for good for each stream that it has met."""
    return torch.cuda.Stream(device, priority=-1)


def _frozen(weights: Weights, backend: str) -> Network:
    network = weights.build()
    drop_inner_biases(network)
    return on_operators(network, backend) if backend == "fused" else network
