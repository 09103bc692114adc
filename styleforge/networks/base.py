"""The base class of the networks, and the descriptor of all that the program knows about one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from styleforge.networks.layers import Aggregate, Conv, Filter
from styleforge.nn import SwitchNormAbs2d, fuse

Norm: TypeAlias = nn.InstanceNorm2d | nn.GroupNorm | SwitchNormAbs2d

CENTRE = 128.0
"""The engine subtracts this from the pixels. A network either does the same, or begins with a norm
that removes any offset."""


class Stage(NamedTuple):
    """A convolution, the norm after it, and the layers that the engine fuses with them."""

    conv: Conv
    norm: Norm
    activation: str = "identity"
    filter: Filter | None = None
    """A filtered leaky ReLU that follows the norm."""
    opens_block: bool = False
    """Whether this stage's input is the skip of a residual block."""
    closes_block: bool = False
    """Whether that skip is added after this stage's norm."""
    ska_weights: Conv | None = None
    """Turns this stage's input into SKA's weights. `conv` then reads the skip through SKA."""
    gain: float = 1.0
    """A factor on the convolution's input."""


class BytesPerPixel(NamedTuple):
    """The memory that painting takes for each pixel of the picture."""

    stock_cpu: int
    """Stock PyTorch's peak on a CPU."""
    stock_gpu: int
    """A little under stock PyTorch's peak on a GPU, where running out after all does no harm."""
    fused_cpu: int
    """The engine's peak on a CPU, for a picture in one piece."""
    fused_cpu_strips: int
    """The photo, the result and the thinnest strip of a picture of ordinary shape."""
    fused_gpu: int
    """The engine's peak on any GPU path, and a quarter more for the allocator's gaps."""


@dataclass(frozen=True, kw_only=True)
class NetworkSpec:
    label: str
    """The network's name on the page."""
    stages: Callable[[Any], list[Stage]]
    """Lists an instance's stages in order: all its convolutions but the last, which has no norm."""
    min_side: int
    """The shortest side that it can take. The engine pads a smaller picture."""
    border: int
    """The pixels that its layers' padding adds to a side, measured by a thin picture's memory."""
    bytes_per_pixel: BytesPerPixel
    for_video: bool = False
    """Whether its strokes move with the picture. It is then trained with the consistency loss."""
    has_grain: bool = False
    """Whether it adds its buffer `grain`, a (3, side, side) tile of noise, to the photo."""
    cpu_memory_format: torch.memory_format = torch.contiguous_format
    """The layout in which stock PyTorch runs it fastest on a CPU."""
    learning_step_seconds: float
    """The GPU time that a hosted server reserves for one step of `learn`."""

    def padded(self, side: int) -> int:
        """Returns the length that a picture's side counts for, in memory and in work."""
        return max(side, self.min_side) + self.border


class Network(nn.Module):
    """Maps RGB 0–255 (N, 3, H, W) to the same, painted."""

    spec: ClassVar[NetworkSpec]
    last: Conv

    @classmethod
    def blank(cls) -> "Network":
        """Returns an instance with shapes but no values, without touching the random generator."""
        with torch.device("meta"):
            return cls()

    def norms(self) -> dict[str, Norm]:
        """Returns the norms by name, in the order of the layers."""
        return {name: module for name, module in self.named_modules() if isinstance(module, Norm)}

    def style_shapes(self) -> dict[str, torch.Size]:
        """Returns the shapes of a style's parameters, which are each norm's weight and bias."""
        return {
            f"{name}.{kind}": norm.get_parameter(kind).shape
            for name, norm in self.norms().items()
            for kind in ("weight", "bias")
        }

    def style_sizes(self) -> dict[str, int]:
        """Returns their lengths, in the order in which a style's row holds them."""
        return {name: shape[0] for name, shape in self.style_shapes().items()}

    def reach(self) -> int:
        """Returns the radius of the receptive field in pixels, leaving the norms' moments aside."""
        reach, scale = self.last.conv2d.kernel_size[0] // 2, 1
        for stage in self.spec.stages(self):
            conv = stage.conv.conv2d
            reach += scale * (conv.kernel_size[0] // 2 + (stage.ska_weights is not None))
            scale = scale * conv.stride[0] // stage.conv.up
            if stage.filter:
                reach += scale * stage.filter.border
                scale = scale * stage.filter.down // stage.filter.up
        return reach

    def use_operators(self, backend: str) -> "Network":
        """Makes each layer that has a fused operator run it, in place."""
        for module in fuse(self, backend=backend, inplace=True).modules():
            if isinstance(module, Filter | Aggregate | SwitchNormAbs2d):
                module.backend = backend
        return self


def split_norms(rows: Tensor, sizes: dict[str, int]) -> dict[str, Tensor]:
    """Splits the last axis of `rows`, which holds all of a style's parameters, by name."""
    return dict(zip(sizes, rows.split(list(sizes.values()), -1), strict=True))
