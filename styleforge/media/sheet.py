"""Pictures of one size, in a grid with captions."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from styleforge.media.pixels import on_white

PAPER, INK = "#fafaf9", "#292524"
MIN_CELL = 160
"""Wide enough for a caption."""
_FONTS = ("DejaVuSans.ttf", "arial.ttf", "Helvetica.ttc")


def lay_out(tiles: Sequence[tuple[str, Image.Image]]) -> Image.Image:
    """Each picture pixel for pixel, above its caption, in about as many rows as columns."""
    width, height = tiles[0][1].size
    cell = max(width, MIN_CELL)
    text = max(12, cell // 20)
    gap, line = text // 2, 2 * text
    columns = math.ceil(math.sqrt(len(tiles)))
    rows = math.ceil(len(tiles) / columns)
    sheet = Image.new("RGB", (gap + columns * (cell + gap), gap + rows * (height + line)), PAPER)
    font = _font(text)
    for index, (caption, picture) in enumerate(tiles):
        row, column = divmod(index, columns)
        x, y = gap + column * (cell + gap), gap + row * (height + line)
        sheet.paste(on_white(picture), (x, y))
        label = Image.new("RGB", (cell, line), PAPER)  # which cuts a long caption short
        ImageDraw.Draw(label).text((0, text // 4), caption, INK, font)
        sheet.paste(label, (x, y + height))
    return sheet


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """One of the system's if possible, since Pillow's own has no accents."""
    for name in _FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)
