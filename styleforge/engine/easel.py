"""A style with its controls: the way from any picture to its painting."""

import functools
from collections.abc import Callable

from PIL import Image
from torch import Tensor

from styleforge.engine import transfers
from styleforge.engine.memory import check_room
from styleforge.engine.stylizer import Stylizer
from styleforge.errors import StyleForgeError
from styleforge.media.controls import Controls
from styleforge.media.reading import ImageLike, Size, check_max_side, name_of, read_image
from styleforge.runtime.backends import planned_backend, reason_against
from styleforge.runtime.devices import DeviceLike, choose_device
from styleforge.styles.store import BlendLike, find_blend

Lap = Callable[[str], None]
"""Told of each stage of the work as it ends."""


def _unwatched(stage: str) -> None:
    pass


class Easel:
    """Checks every setting when it is made, and sets the network up only for a first painting."""

    def __init__(
        self, style: BlendLike, controls: Controls, network: str | None = None,
        backend: str = "auto", device: DeviceLike = None, max_side: int | None = None,
    ) -> None:  # fmt: skip
        check_max_side(max_side)
        self.blend, self.controls = find_blend(style), controls
        self.network, self.max_side = network, max_side
        self.first_network = self.blend.parts(network)[0][0].convolutions.network
        self.device = choose_device(device)
        self.backend = planned_backend(backend, reason_against(backend, self.device))
        self.asked_for = backend

    @functools.cached_property
    def stylizer(self) -> Stylizer:
        return Stylizer(
            self.blend, network=self.network, backend=self.asked_for, device=self.device
        )

    def read(self, source: ImageLike, backend: str | None = None) -> Image.Image:
        """The photo, unless its header shows that it cannot fit on `backend`, by default ours."""

        def admit(size: Size) -> None:
            try:
                painted = self.controls.painted_size(size)
                check_room(painted, self.first_network, backend or self.backend, self.device)
            except StyleForgeError as error:
                raise about(source, error) from None

        return read_image(source, self.max_side, admit if self.controls.strength else None)

    def paint(self, photo: Image.Image, lap: Lap = _unwatched) -> Image.Image:
        if self.controls.strength == 0:
            return photo
        painted = self.stylizer(self.send(photo, lap))
        lap("network")
        return self.receive(painted, photo, lap)

    def send(self, photo: Image.Image, lap: Lap = _unwatched) -> Tensor:
        """The network's input, on the device."""
        staged = transfers.stage(self.controls.prepare(photo), self.device)
        lap("prepare")
        pixels = transfers.upload(staged, self.device).contiguous()
        lap("upload")
        return pixels

    def receive(self, painted: Tensor, photo: Image.Image, lap: Lap = _unwatched) -> Image.Image:
        """The result, from the network's output."""
        pixels = transfers.download(painted)()
        lap("download")
        result = self.controls.finish(pixels, photo)
        lap("finish")
        return result


def about(source: ImageLike, error: StyleForgeError) -> StyleForgeError:
    """An error of the engine's, which knows no files, with the picture's name."""
    why = str(error)
    return StyleForgeError(f"Cannot paint {name_of(source)}: {why[0].lower()}{why[1:]}")
