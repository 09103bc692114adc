"""The files that a visitor uploads, and those that they are handed."""

import os
import secrets
import shutil
from pathlib import Path

from gradio.utils import get_upload_folder

from styleforge.errors import StyleForgeError
from styleforge.files import slug, write_atomically
from styleforge.media.picture import Picture
from styleforge.media.resampling import BOX, resize
from styleforge.media.writing import encode_image

PREVIEW_SIDE = 2560
FORMATS = {"png": ".png", "jpeg": ".jpg"}
"""The formats of a download, with their suffixes."""


def check_kept(upload: str) -> Path:
    """Checks that the upload still exists. A page may stay open for longer than it is kept."""
    if not renew(upload):
        raise StyleForgeError("The server no longer has your photo; upload it again.")
    return Path(upload)


def renew(file: str) -> bool:
    """Postpones a file's deletion, and says whether it is still there."""
    try:
        os.utime(file)
    except FileNotFoundError:
        return False
    return True


def photo_stem(upload: str) -> str:
    return slug(Path(upload).stem, "photo")


def publish(picture: Picture, stem: str, format: str) -> str:
    name = stem + FORMATS[format]
    return publish_bytes(encode_image(picture, name), name)


def publish_preview(picture: Picture, stem: str, whole: dict[str, str] | None = None) -> str:
    """Returns a file that is quick to send, which may be one of the `whole` files, by format."""
    format, factor = "png" if picture.has_alpha else "jpeg", -(-max(picture.size) // PREVIEW_SIDE)
    if factor > 1:
        width, height = (-(-side // factor) for side in picture.size)
        picture = Picture(resize(picture.pixels, (width, height), BOX), picture.has_alpha)
    elif whole and format in whole:
        return whole[format]
    return publish(picture, f"{stem}-preview", format)


def publish_bytes(data: bytes, name: str) -> str:
    write_atomically(file := _new_folder() / name, data)
    return str(file)


def publish_file(file: Path) -> str:
    return str(shutil.move(file, _new_folder() / file.name))


def _new_folder() -> Path:
    """Makes a randomly named folder in Gradio's, which serves a file to whoever knows its path."""
    folder = Path(get_upload_folder(), secrets.token_hex(16))
    folder.mkdir(parents=True)
    return folder
