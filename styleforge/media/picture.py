"""A picture as a tensor, which can stay on a GPU from decoding to encoding."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from styleforge.media import transfers
from styleforge.media.resampling import in_bands

CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright sRGB picture. Its pixels are never changed, so they may be shared."""

    pixels: Tensor
    """uint8 (H, W, 3) or (H, W, 4). Without `has_alpha`, a fourth channel is padding."""
    has_alpha: bool = False
    info: dict[Any, Any] = field(default_factory=dict)
    """Its tags, as `metadata.result_info` gives them."""

    @classmethod
    def of(cls, image: Image.Image, bound_for: torch.device = CPU) -> "Picture":
        """Copies an RGB or RGBA image to the host's memory. Any thread may call this."""
        return cls(staged(image, bound_for), image.mode == "RGBA", image.info)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def device(self) -> torch.device:
        return self.pixels.device

    @property
    def rgb(self) -> Tensor:
        return self.pixels if self.pixels.shape[2] == 3 else self.pixels[..., :3]

    def to(self, device: torch.device) -> "Picture":
        """Returns it on `device`, contiguous and without padding."""
        moved = replace(self, pixels=transfers.upload(self.pixels, device))
        return replace(self, pixels=(moved.pixels if self.has_alpha else moved.rgb).contiguous())

    def on_white(self) -> "Picture":
        """Removes any alpha, so that the colours that are hidden under it have no effect."""
        return Picture(in_bands(_on_white, self.pixels), info=self.info) if self.has_alpha else self

    def download(self) -> transfers.Pending[Image.Image]:
        arrived, size, info = transfers.download(self.pixels.contiguous()), self.size, self.info
        mode = "RGBA" if self.has_alpha else "RGB"
        layout = mode.ljust(self.pixels.shape[2], "X")

        def image() -> Image.Image:
            found = Image.frombytes(mode, size, arrived().numpy(), "raw", layout)
            found.info = dict(info)
            return found

        return image

    def image(self) -> Image.Image:
        return self.download()()


def staged(image: Image.Image, bound_for: torch.device) -> Tensor:
    """Copies a grey image to (H, W, 1), and a colour one to (H, W, 4), ready for `upload`.

    Pillow stores four bytes a pixel, and would hold the GIL while it packed them into three.
    """
    mode = "L" if image.mode == "L" else "RGBA"
    pixels = transfers.staging(image.height, image.width, len(mode), device=bound_for)
    view = Image.frombuffer(mode, image.size, pixels.numpy(), "raw", mode, 0, 1)
    view.readonly = False  # Pillow would otherwise paste into a copy.
    view.paste(image)
    return pixels


def _on_white(rgba: Tensor) -> Tensor:
    rgb, alpha = rgba.float().split(3, -1)
    return (rgb - 255).mul_(alpha / 255).add_(255).round_().byte()
