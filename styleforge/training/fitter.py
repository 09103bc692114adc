"""Refines the encoder's style for one picture, by fitting the bold end of its dial."""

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
from styleforge.media.picture import CPU
from styleforge.media.reading import ImageLike
from styleforge.networks import DEFAULT, check_network
from styleforge.pipeline.from_picture import BOLDNESS, encode
from styleforge.pipeline.style_image import read_style_image
from styleforge.runtime.backends import choose_backend, planned_backend, reason_against
from styleforge.runtime.devices import DeviceLike, choose_device
from styleforge.runtime.graphs import Graph
from styleforge.styles.style import Dial, Style, check_name
from styleforge.training.data import fitting_photos, random_crops
from styleforge.training.features import Vgg16
from styleforge.training.losses import picture_loss
from styleforge.training.model import StyledNetwork
from styleforge.training.pretrained import find_learning_network, load_loss_network
from styleforge.training.settings import default_schedule

RATE, WARM_UP_STEPS = 1.5e-2, 5
VALIDATION_BATCHES = 4
"""The start and the end are compared on this many batches, with the same random numbers."""


class Progress(NamedTuple):
    step: int
    steps: int
    loss: float
    style: Style
    """The style as it is after this step. At the last, it is the better of that and the start."""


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
        check_network(network := DEFAULT if options.network is None else options.network)
        self._picture = read_style_image(painting, CPU)
        start = encode(self._picture, name)
        self._start = [start.weights(network, boldness=end) for end in (0, 1)]
        self._photos = fitting_photos(options.photos)
        file = Path(options.loss_weights or find_learning_network())
        self._loss_network = load_loss_network(file, Vgg16)
        self.backend = choose_backend(backend, reason)
        self._graph: Graph | None = None

    def __iter__(self) -> Iterator[Progress]:
        steps, every = self.steps, self._schedule.report_every
        if self._done == 0:
            self._set_up()
        while self._done < steps:
            with self._seeded(self._done):
                losses = [self._step() for _ in range(min(every, steps - self._done))]
            loss, bold = torch.stack(losses).mean().item(), self._bold.detach().half()
            if not math.isfinite(loss) or not bold.isfinite().all():
                raise StyleForgeError(f"Learning diverged by step {self._done}.")
            if self._done == steps:
                bold = min(self._first_bold.half(), bold, key=self._validation_loss)
            yield Progress(self._done, steps, loss, self._style(bold))

    def _style(self, bold: Tensor) -> Style:
        """`bold` is float16, as in a style's file."""
        shared, ends = self._start[0].convolutions, (self._gentle.half(), bold)
        dial = Dial(shared, *(self._model.norms_of(end.cpu()) for end in ends))
        return Style(self._name, self._name, "", {shared.network: dial}, boldness=BOLDNESS)

    @torch.inference_mode(False)
    def _set_up(self) -> None:
        device, shared = self.device, self._start[0].convolutions
        features, picture = self._loss_network.to(device), self._picture.to(device)
        with self._seeded(0):
            model = StyledNetwork(shared.network, "fused" if self.backend == "fused" else None)
            self._loss = picture_loss(features, picture, self._schedule.crop)
        model.load_convolutions(shared, freeze=True)
        self._model, self._photos = model.to(device), self._photos.to(device)
        self._gentle, self._first_bold = (model.row_of(e.norms).to(device) for e in self._start)
        self._bold = self._first_bold.clone().requires_grad_()
        self._rate = torch.zeros((), device=device)
        self._adam = torch.optim.Adam(
            [self._bold], self._rate, (0.9, 0.99), fused=True, capturable=device.type == "cuda"
        )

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
        loss = self._batch_loss(self._bold)
        (self._bold.grad,) = torch.autograd.grad(loss, self._bold)
        nn.utils.clip_grad_norm_(self._bold, 1.0)
        self._adam.step()
        return loss.detach()

    @torch.inference_mode(False)
    @torch.no_grad()
    def _validation_loss(self, bold: Tensor) -> float:
        with self._seeded(self.steps):  # No training step has this seed.
            return sum(self._batch_loss(bold.float()).item() for _ in range(VALIDATION_BATCHES))

    def _batch_loss(self, bold: Tensor) -> Tensor:
        """Paints new crops at one boldness, between the default and 1."""
        photos = random_crops(self._photos, self._schedule.batch, self._schedule.crop)
        boldness = photos.new_empty(1).uniform_(BOLDNESS, 1)
        only_style = photos.new_zeros(len(photos), dtype=torch.long)
        row = self._gentle.lerp(bold, boldness)
        return self._model.batch_loss(
            self._loss, photos, row, only_style, boldness.expand(len(photos))
        )

    @contextlib.contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        """Gives every fit the same random numbers, and leaves the caller's generators alone."""
        gpus = [self.device.index] if self.device.type == "cuda" else []
        with torch.random.fork_rng(gpus), torch.cuda.device(gpus[0] if gpus else -1):
            torch.default_generator.manual_seed(seed)
            if gpus:
                torch.cuda.manual_seed(seed)
            yield


@functools.cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """Returns the stream that all fits share, since cuBLAS keeps 64 MB for good per stream."""
    return torch.cuda.Stream(device, priority=-1)
