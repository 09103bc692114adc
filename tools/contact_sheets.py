"""Lays each style out on a sheet, for judging by eye: `python -m tools.contact_sheets --help`.

A sheet has a row for each photo. Its columns are the photo, the style along its dial, the style's
`NAME-v1` if there is one, and the styles after `--beside`.
"""

import argparse
import contextlib
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageOps

from styleforge import Style, StyleForgeError, stylize
from styleforge.media.reading import read_image
from styleforge.pipeline.sheet import lay_out
from styleforge.pipeline.styles import find_style
from styleforge.styles.store import named_style


def contact_sheet(
    style: Style, photos: Sequence[Image.Image], beside: Sequence[Style], network: str | None = None
) -> Image.Image:
    """Paints photos of one size. The styles in `beside` keep their own network and boldness."""
    dial = (0, style.boldness, 1) if style.has_dial(network) else (None,)
    columns = [(style, network, boldness) for boldness in dial]
    with contextlib.suppress(StyleForgeError):  # Only the first sixteen styles have an older look.
        columns.append((named_style(f"{style.name}-v1"), network, None))
    columns += [(each, None, None) for each in beside]
    tiles = []
    for photo in photos:
        tiles.append(("photo", photo))
        for each, its_network, boldness in columns:
            caption = each.name if boldness is None else f"{each.name} at {boldness:g}"
            tiles.append((caption, stylize(photo, each, network=its_network, boldness=boldness)))
    return lay_out(tiles, 1 + len(columns))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("styles", nargs="+", metavar="STYLE")
    parser.add_argument("--photos", nargs="+", type=Path, required=True)
    parser.add_argument("--beside", nargs="+", default=[], metavar="STYLE")
    parser.add_argument("--network")
    parser.add_argument("--side", type=int, default=640, help="of each square picture")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    args = parser.parse_args()
    try:
        photos = [ImageOps.fit(read_image(each), (args.side, args.side)) for each in args.photos]
        styles, beside = (list(map(find_style, each)) for each in (args.styles, args.beside))
        args.out.mkdir(parents=True, exist_ok=True)
        for style in styles:
            sheet = contact_sheet(style, photos, beside, args.network)
            sheet.save(args.out / f"{style.name}.jpg", quality=90, subsampling=0)
    except StyleForgeError as error:
        parser.error(str(error))
