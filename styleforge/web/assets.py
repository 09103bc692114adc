"""The theme, the style sheet, the scripts and the gallery's pictures."""

import base64
import weakref
from collections.abc import Iterable
from pathlib import Path

import gradio as gr
from gradio.blocks import Block
from gradio.processing_utils import move_files_to_cache
from PIL import Image

from styleforge import paths
from styleforge.media.picture import Picture
from styleforge.media.writing import encode_image
from styleforge.pipeline.thumbnail import paint_thumbnail
from styleforge.styles.store import bundled_styles
from styleforge.styles.style import Style
from styleforge.web.hosting import worker

_painted: weakref.WeakKeyDictionary[Style, str] = weakref.WeakKeyDictionary()


def theme() -> gr.themes.Base:
    fonts = ["system-ui", "-apple-system", "Segoe UI", "Roboto", "sans-serif"]  # No web fonts.
    return gr.themes.Base(
        primary_hue="orange",
        neutral_hue="stone",
        radius_size="lg",
        font=fonts,
        font_mono=["ui-monospace", "monospace"],
    ).set(
        body_background_fill="*neutral_50",
        body_text_color_subdued="*neutral_500",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_600",
    )


def head() -> str:
    scripts = ("look.js", "gallery.js", "picture.js", "live.js", "mask_pad.js", "storage.js")
    return "".join(f'<script type="module">{_static(name)}</script>' for name in scripts)


def css() -> str:
    rules = [
        _thumbnail_rule(style.name, _url(paths.thumbnail(style.name).read_bytes(), "jpeg"))
        for style in bundled_styles()
    ]
    return "\n".join([_static("look.css"), *rules])


def thumbnails(styles: Iterable[Style]) -> str:
    """Returns a <style> element with the thumbnails of the styles that are not bundled."""
    bundled = bundled_styles()
    return f"<style>{''.join(_painted_rule(s) for s in styles if s not in bundled)}</style>"


def serve(file: Path, owner: Block) -> str:
    """Returns a URL for one of our files, which stays valid for as long as the server runs."""
    served = move_files_to_cache(gr.FileData(path=str(file)), owner, keep_in_cache=True)
    return served["url"].removeprefix("/")  # A relative URL also works behind a proxy's prefix.


def data_url(image: Picture | Image.Image, format: str) -> str:
    return _url(encode_image(image, f"picture.{format}", tagged=False), format)


def _painted_rule(style: Style) -> str:
    if style not in _painted:
        _painted[style] = data_url(worker.run(paint_thumbnail, style), "jpeg")
    return _thumbnail_rule(style.name, _painted[style], "#studio#studio #styles")


def _thumbnail_rule(name: str, url: str, within: str = "#styles") -> str:
    # Every character is escaped, so that a name cannot inject CSS.
    value = "".join(f"\\{ord(character):x} " for character in name)
    return f'{within} input[value="{value}"] {{ background-image: url("{url}") !important; }}'


def _url(data: bytes, format: str) -> str:
    return f"data:image/{format};base64,{base64.b64encode(data).decode()}"


def _static(name: str) -> str:
    return (Path(__file__).with_name("static") / name).read_text(encoding="utf-8")
