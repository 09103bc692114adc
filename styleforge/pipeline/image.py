"""Paints one photo: it is prepared, run through the network, and finished."""

import contextlib
import dataclasses
import functools
import numbers
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from styleforge import networks
from styleforge.engine.memory import check_room
from styleforge.engine.stylizer import Stylizer
from styleforge.errors import StyleForgeError
from styleforge.media import JPEG_QUALITY
from styleforge.media.opening import name_of
from styleforge.media.picture import CPU, Picture
from styleforge.media.reading import ImageLike, Size, check_max_side, read_picture
from styleforge.pipeline.adjustments import Adjustments
from styleforge.pipeline.controls import CONTROLS, Controls
from styleforge.pipeline.passes import NetworkInput, paint_passes
from styleforge.pipeline.styles import BlendLike, find_blend
from styleforge.runtime.backends import planned_backend, reason_against
from styleforge.runtime.devices import DeviceLike, choose_device
from styleforge.runtime.memory import out_of_memory_as

Lap = Callable[[str], None]
"""A stopwatch's callback, which gets the name of each stage as it ends."""


_NO_MEMORY = "There is not enough memory; choose a smaller output size."
_FINE_PASS = "Keeping strokes sharp takes a pass at full size, however large they are."


def _no_lap(stage: str) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class PaintOptions:
    """Everything that a caller asks for besides the style and the picture."""

    controls: Controls = dataclasses.field(default_factory=Controls)
    network: str | None = None
    backend: str = "auto"
    device: DeviceLike = None
    is_borrowed: bool = False
    """Whether the device is held only while the network runs, so that the CPU does the rest."""
    max_side: int | None = None
    relative_strokes: bool = False
    """Whether a number for `stroke` multiplies the automatic size, as the page's slider does."""
    quality: int = JPEG_QUALITY
    """The quality of the results that are written as JPEGs."""

    def __post_init__(self) -> None:
        if not isinstance(self.quality, numbers.Integral) or not 1 <= self.quality <= 100:
            raise StyleForgeError(
                f"quality must be a whole number from 1 to 100, not {self.quality!r}."
            )

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "PaintOptions":
        """Picks the options and the controls, by name, from a function's arguments."""
        controls = Controls(**{name: arguments[name] for name in CONTROLS})
        others = {field.name for field in dataclasses.fields(cls)} & arguments.keys()
        return cls(controls=controls, **{name: arguments[name] for name in others})

    @functools.cached_property
    def adjustments(self) -> Adjustments:
        """Pipelines with the same options share this, so that a mask is read only once."""
        return Adjustments(self.controls, self.relative_strokes)


class ImagePipeline:
    """Paints pictures in one style. It checks every option at once, and builds the network lazily.

    Any thread may call `read`, so that decoding overlaps with painting.
    """

    stylizer_class: type[Stylizer] = Stylizer

    def __init__(self, style: BlendLike, options: PaintOptions) -> None:
        self.options, self.controls = options, options.controls
        self.adjustments = options.adjustments
        check_max_side(options.max_side)
        self.blend = find_blend(style, options.device).at(self.controls.boldness)
        self.network = self.blend.parts(options.network)[0][0].convolutions.network
        self.device = choose_device(options.device)
        # At strength 0 the result is the photo, and must have exactly the pixels that Pillow reads.
        self.media_device = media_device(
            self.device if self.controls.strength else CPU, options.is_borrowed
        )
        self.backend = planned_backend(
            options.backend, reason_against(options.backend, self.device)
        )

    @functools.cached_property
    def stylizer(self) -> Stylizer:
        network, backend = self.options.network, self.options.backend
        return self.stylizer_class(self.blend, network=network, backend=backend, device=self.device)

    def __call__(self, photo: Picture, lap: Lap = _no_lap) -> Picture:
        """Queues all the work on a photo from `read`, and does not wait for a GPU."""
        if self.controls.strength == 0:
            return photo
        with out_of_memory_as(_NO_MEMORY):
            photo = photo.to(self.media_device)
            lap("upload")
            prepared = self.adjustments.before_network(photo)
            lap("prepare")
            output = self.paint(prepared)
            lap("network")
            result = self.adjustments.after_network(output, photo)
            lap("finish")
        return result

    def read(self, source: ImageLike, backend: str | None = None) -> Picture:
        """Decodes a photo, unless its header shows that `backend`, by default ours, lacks room."""
        admit = functools.partial(self.admit, source, backend=backend)
        side, keep_metadata = self.options.max_side, self.controls.keep_metadata
        return read_picture(source, self.media_device, side, admit, keep_metadata)

    def admit(self, source: ImageLike, size: Size, backend: str | None = None) -> None:
        """Raises unless there is room to paint a picture of this size."""
        if not self.controls.strength:
            return
        # The passes run in turn, so only the last, which is the larger, has to fit.
        *earlier, last = self.adjustments.passes(size)
        with painting_errors(source, _FINE_PASS if earlier else ""):
            check_room(last, networks.spec(self.network), backend or self.backend, self.device)

    def paint(self, prepared: NetworkInput) -> Tensor:
        """Runs the network's passes alone, and returns their output on the input's device."""
        pixels, passes = prepared.to(self.device)
        painted = paint_passes(self.stylizer, self._paint_fine, passes, pixels)
        return painted.to(prepared.pixels.device)

    def _paint_fine(self, pixels: Tensor) -> Tensor:
        return self.stylizer(pixels)


def media_device(device: torch.device, is_borrowed: bool) -> torch.device:
    """Returns where pictures are decoded, adjusted and encoded, when the network is on `device`."""
    return device if device.type == "cuda" and not is_borrowed else CPU


@contextlib.contextmanager
def painting_errors(source: ImageLike, advice: str = "") -> Iterator[None]:
    """Names the picture in a lack of memory, and in an error of the engine's."""
    try:
        with out_of_memory_as(_NO_MEMORY):
            yield
    except StyleForgeError as error:
        why = f"{error} {advice}".rstrip()
        raise type(error)(f"Cannot paint {name_of(source)}: {why[0].lower()}{why[1:]}") from None
