"""Runs training steps, with the forward and backward passes in a CUDA graph on a GPU."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.training.compiling import compiling
from styleforge.training.data import random_crops
from styleforge.training.model import StyledNetwork
from styleforge.training.optimiser import Optimiser
from styleforge.training.settings import Settings

EAGER_STEPS = 2
"""A GPU takes this many steps before the graph is captured, so that cuDNN has settled."""
OVERSHOOT = 0.2
"""Boldness is drawn from this far beyond 0 and 1 and clamped, which favours the dial's ends."""


class Objective(NamedTuple):
    """What a model is trained for. Neither function may wait for the device."""

    draw: Callable[[Tensor], Tensor]
    """Maps the samples' running numbers to their styles, as indices or as pictures."""
    loss: Callable[[Tensor, Tensor, Tensor], Tensor]
    """Maps photos in 0–255, those styles and each sample's boldness to the batch's loss."""


class Trainer:
    def __init__(
        self, model: StyledNetwork, objective: Objective, photos: Tensor, settings: Settings
    ) -> None:
        self.done = 0
        self._model, self._objective, self._photos = model, objective, photos
        self._compiles = settings.compile
        self._steps, self._crop = settings.steps, settings.crop
        self._optimiser = Optimiser(model)
        self._sample_numbers = torch.arange(settings.batch, device=photos.device)
        self._eager_steps_left = EAGER_STEPS if photos.is_cuda else settings.steps
        self._graph: torch.cuda.CUDAGraph | None = None

    def step(self) -> Tensor:
        """Takes a step and returns its loss, without waiting for the GPU."""
        if self._eager_steps_left:
            self._eager_steps_left -= 1
            self._last_loss = self._forward_backward()
        else:
            if self._graph is None:
                self._graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self._graph):
                    self._last_loss = self._forward_backward()
            self._graph.replay()
        self._optimiser.step(self.done, self._steps)
        self.done += 1
        return self._last_loss

    def state(self) -> dict[str, Tensor]:
        """Returns all that `restore` needs, as a flat dict of tensors."""
        return {**self._model.state_dict(prefix="model/"), **self._optimiser.state()}

    def restore(self, state: dict[str, Tensor], done: int) -> None:
        self._model.load_state_dict(
            {key: state[f"model/{key}"] for key in self._model.state_dict()}
        )
        self._optimiser.restore(state)
        self._sample_numbers += done * len(self._sample_numbers)
        self.done = done

    def _forward_backward(self) -> Tensor:
        styles = self._objective.draw(self._sample_numbers)
        self._sample_numbers += len(styles)
        photos = random_crops(self._photos, len(styles), self._crop)
        boldness = photos.new_empty(len(styles)).uniform_(-OVERSHOOT, 1 + OVERSHOOT).clamp_(0, 1)
        with compiling(self._compiles):
            loss = self._objective.loss(photos, styles, boldness)
        self._model.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0)
        return loss.detach()
