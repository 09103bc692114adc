"""The optimiser and its learning-rate schedule."""

import torch
from torch import Tensor

from styleforge.training.model import StyledNetwork

INNER_RATE, OUTER_RATE, STYLE_RATE = 3e-3, 2e-3, 1e-2
WEIGHT_DECAY = 0.03
"""A norm follows every inner convolution, so weights that grow would only slow their learning."""
ENCODER_RATE, ENCODER_DECAY = 1.2e-3, 0.1
"""No norm follows the encoder's layers, so their weights must stay small."""
WARM_UP_STEPS = 50


class Optimiser:
    """Uses Muon for the inner layers' weights, and Adam for the RGB layers' and all else."""

    def __init__(self, model: StyledNetwork) -> None:
        styles = list(model.parameters(recurse=False))
        trained = [p for child in model.children() for p in child.parameters() if p.requires_grad]
        self._inner = [p for p in trained if _is_inner(p)]
        outer = [p for p in trained if not _is_inner(p)]
        # Muon takes only 2-D tensors, so it gets views. The network's come first.
        self._matrices = [p.detach().flatten(1) for p in self._inner]
        count = sum(p.requires_grad and _is_inner(p) for p in model.network.parameters())
        groups = [
            {"params": self._matrices[:count], "weight_decay": WEIGHT_DECAY},
            {"params": self._matrices[count:], "weight_decay": ENCODER_DECAY},
        ]
        self._optimisers = {
            "muon": torch.optim.Muon(groups, adjust_lr_fn="match_rms_adamw"),
            "adam": torch.optim.Adam([{"params": outer}, {"params": styles}], betas=(0.9, 0.99)),
        }

    def step(self, done: int, steps: int) -> None:
        """Applies the gradients, at a rate that warms up and then decays over the second half."""
        factor = min((done + 1) / WARM_UP_STEPS, 1, 2 * (1 - done / steps))
        groups = [
            group for optimiser in self._optimisers.values() for group in optimiser.param_groups
        ]
        rates = INNER_RATE, ENCODER_RATE, OUTER_RATE, STYLE_RATE
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = rate * factor
        for matrix, weight in zip(self._matrices, self._inner, strict=True):
            assert weight.grad is not None
            matrix.grad = weight.grad.flatten(1)
        for optimiser in self._optimisers.values():
            optimiser.step()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}/{index}/{key}": tensor
            for name, optimiser in self._optimisers.items()
            for index, tensors in optimiser.state_dict()["state"].items()
            for key, tensor in tensors.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, optimiser in self._optimisers.items():
            nested: dict[int, dict[str, Tensor]] = {}
            for path, tensor in state.items():
                if path.startswith(f"{name}/"):
                    _, index, key = path.split("/")
                    nested.setdefault(int(index), {})[key] = tensor
            optimiser.load_state_dict({**optimiser.state_dict(), "state": nested})


def _is_inner(parameter: Tensor) -> bool:
    return parameter.ndim > 1 and 3 not in parameter.shape[:2]
