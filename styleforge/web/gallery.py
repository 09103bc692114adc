"""The styles to choose from: the server's, and those that belong to one visitor.

A visitor's own are in that session's state. Their browser keeps a copy for the next visit.
"""

import base64
import contextlib
import dataclasses
import itertools
import tempfile
from pathlib import Path
from typing import Any

import gradio as gr

from styleforge.errors import StyleForgeError
from styleforge.files import slug
from styleforge.styles.store import bundled_styles, list_styles, named_style, open_style
from styleforge.styles.style import MAX_NAME, Style, as_name, encode_style
from styleforge.web import events, look, service

Own = dict[str, Style]

MAX_OWN = 40
MAX_STORED_BYTES = 2**16
"""A browser holds a few megabytes for a site: many learned styles, but not one checkpoint."""


def find(name: str, own: Own) -> Style:
    """By name only: a visitor may not open the server's files."""
    return own.get(name) or named_style(name)


def everything(own: Own) -> list[Style]:
    """The visitor's newest first."""
    return [*reversed(own.values()), *(each for each in list_styles() if each.name not in own)]


class Gallery:
    def __init__(self) -> None:
        self.own = gr.State({})
        with gr.Row(visible=False, elem_id="own-style") as self._actions:
            self._download = gr.DownloadButton("Download this style", size="sm")
            self._remove = gr.Button("Remove it", size="sm")
        # Radio buttons, which the style sheet dresses as thumbnails.
        self.choice = gr.Radio(
            _captions({}), value=bundled_styles()[0].name, label="Style", container=False,
            elem_id="styles",
        )  # fmt: skip
        self._thumbnails = gr.HTML(elem_classes="unseen")
        self._stored = gr.JSON(visible="hidden")
        self.changed = gr.State(0)
        """Counts the times that a style came or went."""
        self.inputs = [self.own, self.changed]
        self.outputs = [*self.inputs, self.choice, self._thumbnails, self._stored]

    def wire(self, page: gr.Blocks) -> None:
        events.on(
            [page.load], self._restore, self._stored, [self.own, self.choice, self._thumbnails],
            js="() => styleforge.storedStyles()",
        )  # fmt: skip
        events.on([self._stored.change], None, self._stored, js="s => styleforge.storeStyles(s)")
        events.on(
            [self.choice.change, self.changed.change], _offer, [self.choice, self.own],
            [self._actions, self._download], trigger_mode="always_last",
        )  # fmt: skip
        events.on([self._remove.click], self._without, [self.choice, *self.inputs], self.outputs)

    def add(self, style: Style, own: Own, changed: int) -> tuple[Any, ...]:
        """The values of `outputs` with one more style, which is chosen."""
        check_room(own)
        style = _renamed(style, own)
        file = encode_style(style)
        stored = {style.name: base64.b64encode(file).decode()}
        if len(file) > MAX_STORED_BYTES:
            gr.Info("It is too large for the browser to keep, so add it again on your next visit.")
            stored = {}
        return _with({**own, style.name: style}, changed, style.name, stored)

    def _without(self, name: str, own: Own, changed: int) -> tuple[Any, ...]:
        rest = {key: style for key, style in own.items() if key != name}
        return _with(rest, changed, everything(rest)[0].name, {name: None})

    def _restore(self, stored: Any) -> tuple[Any, ...]:
        own: Own = {}
        for name, text in list(stored.items())[:MAX_OWN] if isinstance(stored, dict) else []:
            with contextlib.suppress(StyleForgeError, ValueError, TypeError):
                own[as_name(name)] = dataclasses.replace(_decode(text), name=as_name(name))
        if stored and len(own) < len(stored):
            gr.Warning("Some of the styles that this browser keeps could not be opened.")
        return own, gr.update(choices=_captions(own)), look.thumbnails(everything(own))


def check_room(own: Own) -> None:
    if len(own) >= MAX_OWN:
        raise StyleForgeError(f"You have {MAX_OWN} styles here; download and remove some first.")


def _with(own: Own, changed: int, chosen: str, stored: dict[str, Any]) -> tuple[Any, ...]:
    choice = gr.update(choices=_captions(own), value=chosen)
    return own, changed + 1, choice, look.thumbnails(everything(own)), stored


def _captions(own: Own) -> list[tuple[str, str]]:
    bundled = bundled_styles()
    return [
        (
            f"{s.title}\n{s.artist}" if s in bundled else f"{s.name}\n{'Yours' * (s.name in own)}",
            s.name,
        )
        for s in everything(own)
    ]


def _renamed(style: Style, own: Own) -> Style:
    """With a number after its name if that is taken, so that no style replaces another."""
    taken, base = {each.name for each in everything(own)}, as_name(style.name)
    numbered = (f"{base[: MAX_NAME - 4]} {number}" for number in itertools.count(2))
    name = next(each for each in itertools.chain([base], numbered) if each not in taken)
    return dataclasses.replace(style, name=name)


def _offer(name: str, own: Own) -> tuple[Any, Any]:
    if name not in own:
        return gr.update(visible=False), gr.skip()
    file = service.publish_bytes(encode_style(own[name]), f"{slug(name, 'style')}.safetensors")
    return gr.update(visible=True), file


def _decode(text: str) -> Style:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "stored", "style")  # with nothing beside it or above it
        file.parent.mkdir()
        file.write_bytes(base64.b64decode(text[: 2 * MAX_STORED_BYTES]))
        return open_style(file)
