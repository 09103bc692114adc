"""The files that a visitor uploads, and those that they are handed."""

import base64
import os
import secrets
import shutil
from pathlib import Path
from urllib.parse import quote

from gradio.utils import get_upload_folder
from PIL import Image

from styleforge.files import slug, write_atomically
from styleforge.media.picture import Picture
from styleforge.media.resampling import BOX, resize
from styleforge.media.writing import encode_image

PREVIEW_SIDE = 2560
FORMATS = {"png": ".png", "jpeg": ".jpg"}
"""The formats of a download, with their suffixes."""


def renew(file: str) -> bool:
    """Postpones a file's deletion, and says whether it is there. Only Gradio's folder counts."""
    try:
        path = Path(file).resolve(strict=True)
        if is_served := path.is_relative_to(Path(get_upload_folder()).resolve()) and path.is_file():
            os.utime(path)
    except (OSError, ValueError):
        return False
    return is_served


def url(file: str) -> str:
    """Returns a published file's URL, which is relative so that it works behind any proxy."""
    return f"gradio_api/file={quote(file)}"


def data_url(image: Picture | Image.Image, format: str) -> str:
    data = encode_image(image, f"picture.{format}", tagged=False)
    return f"data:image/{format};base64,{base64.b64encode(data).decode()}"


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
    write_atomically(file := new_folder() / name, data)
    return str(file)


def publish_file(file: Path) -> str:
    return str(shutil.move(file, new_folder() / file.name))


def new_folder() -> Path:
    """Makes a randomly named folder in Gradio's, which serves a file to whoever knows its path."""
    folder = Path(get_upload_folder(), secrets.token_hex(16))
    folder.mkdir(parents=True)
    return folder
