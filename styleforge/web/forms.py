"""What the page sends, and the pipeline that it describes.

A form is complete in itself: it names every file by its upload, and the server holds no session.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.pipeline.controls import CONTROLS, Controls
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.styles.blend import Blend
from styleforge.styles.store import named_style, styles_on
from styleforge.styles.style import Style, read_style
from styleforge.web import photos
from styleforge.web.service import DEFAULT_SIDE, Request, Visit

EXAMPLES = ("bridge", "astronaut", "bee", "cat", "dandelion", "citrus")
MAX_OWN = 40
"""The most styles of their own that a visitor can have."""
MAX_BLENDED = 3
SETTINGS = [name for name, control in CONTROLS.items() if control.kind is not Path]


def example(name: str) -> Path:
    return paths.PHOTOS / f"{name}.jpg"


def one_of(choices: Sequence[str]) -> AfterValidator:
    def check(value: str) -> str:
        if value not in choices:
            raise ValueError(f"it must be one of {', '.join(choices)}")
        return value

    return AfterValidator(check)


class Upload(BaseModel):
    path: str = Field(max_length=1024)
    """It is bounded because it becomes a key of the cache."""

    def model_post_init(self, uploads: list[str]) -> None:
        """The validation's context lists every upload, so that none goes unchecked."""
        uploads.append(self.path)


class Form(BaseModel):
    visitor: str = Field(default="", max_length=64)
    """The browser's random name for its entries in the cache."""
    on_cpu: bool = False


class JobForm(Form):
    token: str = Field(pattern="^[0-9a-f]{32}$")
    """The browser draws it, so that it knows the job even if the answer never arrives."""


class FileForm(Form):
    file: Upload


class Look(Form):
    """The style and the adjustments."""

    blend: list[tuple[str | Upload, float]] = Field(default=[], max_length=MAX_BLENDED)
    controls: dict[Annotated[str, one_of(SETTINGS)], bool | float | None] = {}
    network: str | None = None
    backend: Literal["auto", "fused", "torch"] = "auto"
    size: int = DEFAULT_SIDE
    """The longer side of the result. 0 is the full size."""

    def pipeline(self, visit: Visit, **options: Any) -> ImagePipeline:
        blend = Blend.of((find_style(visit, each), weight) for each, weight in self.blend)
        return ImagePipeline(blend.at(self.boldness), self.options(visit, **options))

    @property
    def boldness(self) -> float | None:
        """It goes with the style and not with the options, since a click on another resets it."""
        return self.controls.get("boldness")

    def options(self, visit: Visit, **changes: Any) -> PaintOptions:
        given: dict[str, Any] = {**self.controls, "boldness": None, "mask": self._mask(visit)}
        options = PaintOptions(
            controls=Controls(**{name: each.initial for name, each in CONTROLS.items()} | given),
            network=self.network,
            backend=self.backend,
            device=visit.runner.device,
            is_borrowed=visit.runner.borrows,
            max_side=self.size or None,
            relative_strokes=True,
        )
        return dataclasses.replace(options, **changes)

    def _mask(self, visit: Visit) -> object:
        return None


class PhotoForm(Form):
    photo: Upload | Annotated[str, one_of(EXAMPLES)]

    @property
    def photo_file(self) -> str:
        photo = self.photo
        return photo.path if isinstance(photo, Upload) else str(example(photo))


class Painting(Look, PhotoForm):
    mask: Upload | None = None
    afresh: bool = False
    """Whether to run the network even if its output is in the cache."""

    def request(self, visit: Visit) -> Request:
        return Request(visit, self.photo_file)

    def in_every_style(self, first: ImagePipeline, visit: Visit) -> Iterator[ImagePipeline]:
        """Yields the pipelines that a click on one of the server's styles would ask for."""
        (_, share), *others = self.blend
        rest = [(find_style(visit, each), weight) for each, weight in others]
        for style in styles_on(self.network):
            if (blend := Blend.of([(style, share), *rest])).networks:
                yield ImagePipeline(blend, first.options)

    def _mask(self, visit: Visit) -> object:
        return self.mask and photos.coverage(visit.memo, self.mask.path, visit.runner.limits.side)


def find_style(visit: Visit, style: str | Upload) -> Style:
    """A name is never taken for a path, since a visitor may not open the server's files."""
    if isinstance(style, str):
        return named_style(style)
    if (found := visit.memo.get(key := ("style", style.path))) is None:
        file = Path(style.path)
        found = read_style(file)
        visit.memo.put(key, found, file.stat().st_size)
    return found


def own_styles(visit: Visit, uploads: Sequence[Upload]) -> list[Style]:
    styles, checkpoints, most = [], 0, visit.runner.limits.checkpoints
    for upload in uploads:
        styles.append(style := find_style(visit, upload))
        checkpoints += not all(style.weights(n).convolutions.is_bundled for n in style.networks)
        if checkpoints > most:
            raise StyleForgeError(f"This server holds {most} checkpoints at once; remove one.")
    return styles
