"""Makes a visitor's own style from a picture, a part of one, or a file. The browser keeps it."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from PIL import Image
from pydantic import Field

from styleforge.errors import StyleForgeError
from styleforge.files import slug
from styleforge.media.pixels import on_white
from styleforge.media.reading import read_image, shrink
from styleforge.pipeline.from_picture import style_from
from styleforge.pipeline.styles import is_picture
from styleforge.styles.store import list_styles, open_style
from styleforge.styles.style import MAX_NAME, Style, as_name, encode_style
from styleforge.web import gallery
from styleforge.web.forms import MAX_OWN, FileForm
from styleforge.web.hosting.isolation import open_isolated
from styleforge.web.publishing import data_url, publish_bytes, url
from styleforge.web.replies import Reply
from styleforge.web.service import Visit

MAX_CAPTION = 500
SHOWN_SIDE = 720
_NAMES = f"a name has up to {MAX_NAME} characters, and no invisible ones"

_Share = Annotated[float, Field(ge=0, le=1)]
Box = tuple[_Share, _Share, _Share, _Share]
"""Left, top, right and bottom, as fractions of the picture."""
WHOLE: Box = (0, 0, 1, 1)


class StyleForm(FileForm):
    box: Box = WHOLE
    name: str | None = None
    """By default it is the style's own, or the picture's."""
    taken: tuple[str, ...] = ()
    """The names of the visitor's other styles."""


def add(visit: Visit, form: StyleForm) -> Reply:
    check_room(form.taken)
    file, runner = Path(form.file.path), visit.runner
    if not is_picture(file):
        style = (open_isolated if runner.limits.is_public else open_style)(file)
        return hand_over(style, form.name or style.name, form.taken)
    part = crop(whole := read_image(file), form.box)
    # On ZeroGPU the media device is the CPU, so this takes no loan.
    style = runner.run_here(
        lambda: style_from(part, name=as_name(file.stem), device=runner.media_device)
    )
    reply = hand_over(style, form.name or file.stem, form.taken)
    shown = _shown(whole)
    reply["style"] |= {"whole": shown, "painting": shown if part is whole else _shown(part)}
    return reply


def check_room(taken: Sequence[str]) -> None:
    if len(taken) >= MAX_OWN:
        raise StyleForgeError(f"You have {MAX_OWN} styles here; download and remove some first.")


def hand_over(style: Style, wanted: str, taken: Sequence[str]) -> Reply:
    """Names the style and publishes its file. The reply says if the name is not as wanted."""
    base, in_use = as_name(wanted), {*taken, *(each.name for each in list_styles())}
    numbered = (f"{base[: MAX_NAME - 4]} {number}" for number in itertools.count(2))
    name = next(each for each in itertools.chain([base], numbered) if each not in in_use)
    style = dataclasses.replace(
        style, name=name, title=style.title[:MAX_CAPTION], artist=style.artist[:MAX_CAPTION]
    )
    file_name = f"{slug(name, 'style')}.safetensors"
    file = url(publish_bytes(encode_style(style), file_name))
    why = "that name is taken" if name != base else _NAMES
    renamed = f"It is called “{name}” and not “{wanted[:MAX_CAPTION]}”, since {why}."
    handed = {**gallery.card(style), "url": file, "file_name": file_name}
    return {"style": handed} if name == wanted else {"style": handed, "renamed": renamed}


def crop(image: Image.Image, box: Box) -> Image.Image:
    left, top, right, bottom = (
        share * side for share, side in zip(box, image.size * 2, strict=True)
    )
    if left >= right or top >= bottom:
        raise StyleForgeError("Drag over the picture to choose a part of it.")
    edges = math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
    return image if box == WHOLE else image.crop(edges)


def _shown(image: Image.Image) -> str:
    return data_url(on_white(shrink(image, SHOWN_SIDE)), "jpeg")
