"""One optimiser step after another."""

import torch
from torch import Tensor

from styleforge.training.data import random_crops
from styleforge.training.loss import Loss
from styleforge.training.model import ManyStyles

RATES = (2e-3, 1e-2)
"""For the convolutions, and for the styles' scales and shifts."""
WARM_UP_STEPS = 50
EAGER_STEPS = 3
"""Run before a step is captured, so that cuDNN has tuned and Adam has made its state."""


class Trainer:
    def __init__(
        self, model: ManyStyles, loss: Loss, photos: Tensor, steps: int, batch: int, crop: int
    ) -> None:
        self.done = 0
        self._model, self._loss, self._photos = model, loss, photos
        self._steps, self._crop = steps, crop
        device = photos.device
        self._next_styles = torch.arange(batch, device=device)
        self._rates = [torch.tensor(rate, device=device) for rate in RATES]
        groups = [[p for p in model.network.parameters() if p.requires_grad], [model.styles]]
        self._parameters = [parameter for group in groups for parameter in group]
        on_gpu = device.type == "cuda"
        self._optimiser = torch.optim.Adam(
            [{"params": group, "lr": rate} for group, rate in zip(groups, self._rates, strict=True)],
            betas=(0.9, 0.99), fused=on_gpu, capturable=on_gpu,
        )  # fmt: skip
        self._eager_steps_left = EAGER_STEPS if on_gpu else steps
        self._graph: torch.cuda.CUDAGraph | None = None

    def step(self) -> Tensor:
        """Take a step and return its loss, without waiting for the GPU."""
        # A short warm-up, and a linear decay over the second half.
        factor = min((self.done + 1) / WARM_UP_STEPS, 1, 2 * (1 - self.done / self._steps))
        for rate, peak in zip(self._rates, RATES, strict=True):
            rate.fill_(peak * factor)
        if self._eager_steps_left:
            self._eager_steps_left -= 1
            self._last_loss = self._step()
        else:
            if self._graph is None:
                self._graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self._graph):
                    self._last_loss = self._step()
            self._graph.replay()
        self.done += 1
        return self._last_loss

    def state(self) -> dict[str, Tensor]:
        """All that `restore` needs, as flat tensors."""
        state = {f"model/{name}": tensor for name, tensor in self._model.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            state |= {f"adam/{index}/{name}": tensor for name, tensor in moments.items()}
        return state

    def restore(self, state: dict[str, Tensor], done: int) -> None:
        self._model.load_state_dict(
            {name: state[f"model/{name}"] for name in self._model.state_dict()}
        )
        device = self._photos.device
        for index, parameter in enumerate(self._parameters):
            self._optimiser.state[parameter] = {
                name: state[f"adam/{index}/{name}"].to(device)
                for name in ("step", "exp_avg", "exp_avg_sq")
            }
        self._next_styles += done * len(self._next_styles)
        self.done = done

    def _step(self) -> Tensor:
        styles = self._next_styles % len(self._model.styles)  # each in its turn
        self._next_styles += len(styles)
        photos = random_crops(self._photos, len(styles), self._crop)
        loss = self._loss(self._model(photos, styles), photos / 255, styles)
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, 1.0)
        self._optimiser.step()
        return loss.detach()
