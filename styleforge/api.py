"""Painting a picture: the one implementation behind the library, the commands and the web app."""

from dataclasses import dataclass

from PIL import Image

from styleforge.bench import ladder
from styleforge.bench.timing import Timing, race
from styleforge.engine.stylizer import Stylizer
from styleforge.media.pixels import from_batch, psnr, to_batch
from styleforge.media.reading import ImageLike, read_image
from styleforge.runtime.backends import choose_backend, obstacle
from styleforge.runtime.devices import DeviceLike, choose_device, device_name
from styleforge.styles.store import StyleLike, find_style

GPU_TIMING_SECONDS = 0.3
"""A GPU's first call is mostly set-up, so it is timed over more. A CPU is too slow to repeat."""


@dataclass(frozen=True)
class Comparison:
    """Pictures and times by contender: "fused", "torch" (fp32) and, on a GPU, "torch-fp16"."""

    images: dict[str, Image.Image]
    spreads: dict[str, Timing]
    psnr: float | None
    """Between "fused" and "torch" in dB; None unless both ran."""
    device: str

    @property
    def timings(self) -> dict[str, float]:
        """The median milliseconds of the network alone."""
        return {name: timing.median_ms for name, timing in self.spreads.items()}

    @property
    def backend(self) -> str:
        """That of the first contender: "fused" if it ran."""
        return next(iter(self.images))

    @property
    def speedups(self) -> dict[str, float]:
        """How many times faster "fused" was than each of the others; empty if it did not run."""
        timings = self.timings
        fused = timings.pop("fused", None)
        return {name: ms / fused for name, ms in timings.items()} if fused else {}


def stylize(
    image: ImageLike,
    style: StyleLike,
    *,
    network: str | None = None,
    backend: str = "auto",
    device: DeviceLike = None,
    max_side: int | None = None,
) -> Image.Image:
    """`image` painted in `style`, upright and at its own size unless `max_side` shrinks it."""
    photo = read_image(image, max_side)
    stylizer = Stylizer(style, network=network, backend=backend, device=device)
    return from_batch(stylizer(to_batch(photo)), photo)


def compare(
    image: ImageLike,
    style: StyleLike,
    *,
    network: str | None = None,
    backend: str = "auto",
    device: DeviceLike = None,
    max_side: int | None = None,
    layer_swap: bool = False,
) -> Comparison:
    """Paint `image` on the fused kernels and in stock PyTorch, and time both.

    Where the kernels cannot run, only stock PyTorch does; `backend="fused"` raises instead.
    Where they can, `layer_swap` also times "torch-fp16" after `fuse`, as "fuse-fp16".
    """
    photo = read_image(image, max_side)
    return time_painting(
        photo, style, network, backend, device, against_stock=True, layer_swap=layer_swap
    )


def time_painting(
    photo: Image.Image,
    style: StyleLike,
    network: str | None,
    backend: str,
    device: DeviceLike,
    *,
    against_stock: bool,
    layer_swap: bool = False,
) -> Comparison:
    """Paint a decoded photo under the stopwatch: on one backend, or also on the stock ones."""
    chosen = choose_device(device)
    on_gpu = chosen.type == "cuda"
    names: list[str] = [choose_backend(backend, obstacle(chosen))]
    if against_stock:
        names += ["torch", "torch-fp16"] if on_gpu else ["torch"]
    if layer_swap and names[0] == "fused":
        names.append("fuse-fp16")
    painters = ladder.contenders(dict.fromkeys(names), find_style(style), network, chosen)
    outputs, spreads = race(painters, to_batch(photo).to(chosen), GPU_TIMING_SECONDS * on_gpu)
    both = {"fused", "torch"} <= outputs.keys()
    return Comparison(
        images={name: from_batch(output, photo) for name, output in outputs.items()},
        spreads=spreads,
        psnr=psnr(outputs["fused"], outputs["torch"]) if both else None,
        device=device_name(chosen),
    )
