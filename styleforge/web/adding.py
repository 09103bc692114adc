"""The events by which a visitor adds a style: from a picture, a part of one, or a style's file."""

import dataclasses
from pathlib import Path
from typing import Any

import gradio as gr

from styleforge.errors import StyleForgeError
from styleforge.pipeline.styles import is_picture
from styleforge.styles.store import open_style
from styleforge.styles.style import Style
from styleforge.web import events, gallery, service
from styleforge.web.hosting.isolation import open_isolated
from styleforge.web.hosting.runner import Runner
from styleforge.web.picture_style import WHOLE, Box, PictureStyle, check_box


def on_upload(button: gr.UploadButton, styles: gallery.Gallery, runner: Runner) -> Any:
    """Makes the button add a style, from whichever kind of file it is given. Returns the event."""

    def add(file: str, own: gallery.Own, keys: gallery.Keys) -> tuple[Any, ...]:
        with service.as_messages("Could not add the style"):
            gallery.check_room(own)
            if is_picture(Path(file)):
                return gallery.add(_encode(file, WHOLE, runner), own, keys)
            return gallery.add(_open(Path(file), own, runner), own, keys)

    return events.on([button.upload], add, [button, *styles.inputs], styles.outputs)


def on_part(styles: gallery.Gallery, runner: Runner) -> None:
    """Makes the style anew from the part of its picture that the visitor chose."""

    def change(part: Any, own: gallery.Own, keys: gallery.Keys) -> Any:
        name, box = (part.get("name"), part.get("box")) if isinstance(part, dict) else (None, None)
        if not isinstance(old := own.get(str(name)), PictureStyle) or old.is_refined:
            return gr.skip()
        with service.as_messages("Could not use that part"):
            new = _encode(old.upload, check_box(box), runner)
        return gallery.keep(dataclasses.replace(new, name=old.name), keys[old.name], own, keys)

    part = gr.JSON(visible="hidden", label="part")
    js = "(_, ...rest) => [document.querySelector('style-picture').choice, ...rest]"
    events.on([styles.picture.input], change, [part, *styles.inputs], styles.outputs, js=js)


def _encode(upload: str, box: Box, runner: Runner) -> PictureStyle:
    """On ZeroGPU the media device is the CPU, so this takes no loan."""
    return runner.run_here(PictureStyle.of, upload, box, runner.media_device)


def _open(file: Path, own: gallery.Own, runner: Runner) -> Style:
    limits = runner.limits
    style = (open_isolated if limits.is_public else open_style)(file)
    if sum(map(_is_checkpoint, [style, *own.values()])) > limits.checkpoints:
        raise StyleForgeError(
            f"This server holds {limits.checkpoints} checkpoints for a visitor; remove one first."
        )
    return style


def _is_checkpoint(style: Style) -> bool:
    return not all(style.weights(each).convolutions.is_bundled for each in style.networks)
