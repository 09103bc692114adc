"""A visitor's style that remembers its picture, for choosing a part of it and for refining."""

import html
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from styleforge.errors import StyleForgeError
from styleforge.media.pixels import on_white
from styleforge.media.reading import read_image, shrink
from styleforge.pipeline.from_picture import style_from
from styleforge.styles.style import Style, as_name
from styleforge.web import assets
from styleforge.web.publishing import renew

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""
WHOLE: Box = (0, 0, 1, 1)
SHOWN_SIDE = 720


@dataclass(frozen=True, eq=False, kw_only=True)
class PictureStyle(Style):
    """The browser keeps only the style, so after a reload it is an ordinary one."""

    upload: str
    box: Box
    urls: tuple[str, str]
    """Small copies of the whole picture and of the part."""
    is_refined: bool = False

    @classmethod
    def of(cls, upload: str, box: Box, device: torch.device) -> "PictureStyle":
        whole = _read(upload)
        part = whole if box == WHOLE else _crop(whole, box)
        style = style_from(part, name=as_name(Path(upload).stem), device=device)
        url = _url(whole)
        urls = url, url if part is whole else _url(part)
        return cls(**vars(style), upload=upload, box=box, urls=urls)

    def part(self) -> Image.Image:
        return _crop(_read(self.upload), self.box)

    def element(self) -> str:
        """Returns the <style-picture> that picture.js draws."""
        fields = {"name": self.name, "whole": self.urls[0], "part": self.urls[1]}
        attributes = " ".join(f'{key}="{html.escape(value)}"' for key, value in fields.items())
        return f'<style-picture {attributes} box="{json.dumps(self.box)}"></style-picture>'


def check_box(box: Any) -> Box:
    match box:
        case [left, top, right, bottom] if (
            all(isinstance(each, int | float) and 0 <= each <= 1 for each in box)
            and left < right
            and top < bottom
        ):
            return left, top, right, bottom
    raise StyleForgeError("Drag over the picture to choose a part of it.")


def _read(upload: str) -> Image.Image:
    if not renew(upload):
        raise StyleForgeError("The server no longer has that picture; add it again.")
    return read_image(upload)


def _crop(image: Image.Image, box: Box) -> Image.Image:
    left, top, right, bottom = (
        share * side for share, side in zip(box, image.size * 2, strict=True)
    )
    return image.crop((math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)))


def _url(image: Image.Image) -> str:
    return assets.data_url(on_white(shrink(image, SHOWN_SIDE)), "jpeg")
