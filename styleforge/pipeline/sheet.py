"""Paints one photo in several styles, and lays the results out in a grid with captions."""

import math
from collections.abc import Iterator, Sequence

from PIL import Image, ImageDraw, ImageFont

from styleforge.errors import StyleForgeError
from styleforge.media.metadata import result_info
from styleforge.media.pixels import on_white
from styleforge.media.reading import ImageLike
from styleforge.pipeline.image import ImagePipeline

PAPER, INK = "#fafaf9", "#292524"
MIN_CELL = 160
"""A cell is at least wide enough for a caption."""
_FONTS = ("DejaVuSans.ttf", "arial.ttf", "Helvetica.ttc")


def paint_tiles(
    image: ImageLike, pipelines: list[ImagePipeline]
) -> Iterator[tuple[str, Image.Image]]:
    """Yields each pipeline's caption and painting. They must share their options."""
    if not pipelines:
        raise StyleForgeError("A sheet needs at least one style.")
    photo = pipelines[0].read(image)
    for pipeline in pipelines:
        yield pipeline.blend.caption, pipeline(photo).image()


def lay_out(tiles: Sequence[tuple[str, Image.Image]], columns: int | None = None) -> Image.Image:
    """Places each picture unscaled above its caption, by default in as many rows as columns."""
    width, height = tiles[0][1].size
    cell = max(width, MIN_CELL)
    text = max(12, cell // 20)
    gap, line = text // 2, 2 * text
    columns = columns or math.ceil(math.sqrt(len(tiles)))
    rows = math.ceil(len(tiles) / columns)
    sheet = Image.new("RGB", (gap + columns * (cell + gap), gap + rows * (height + line)), PAPER)
    font = _font(text)
    for index, (caption, picture) in enumerate(tiles):
        row, column = divmod(index, columns)
        x, y = gap + column * (cell + gap), gap + row * (height + line)
        sheet.paste(on_white(picture), (x, y))
        label = Image.new("RGB", (cell, line), PAPER)  # Its edge clips a long caption.
        ImageDraw.Draw(label).text((0, text // 4), caption, INK, font)
        sheet.paste(label, (x, y + height))
    sheet.info = result_info(credits=tiles[0][1].info.get("exif"))
    return sheet


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Prefers one of the system's fonts, since Pillow's own has no accents."""
    for name in _FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)
