"""The styles to choose from: the server's, and those that belong to one visitor.

A visitor's own styles live in their session's state. Their browser keeps a copy for the next visit.
"""

import base64
import contextlib
import dataclasses
import html
import itertools
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import gradio as gr

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.files import slug
from styleforge.styles.store import bundled_styles, list_styles, named_style, open_style
from styleforge.styles.style import MAX_NAME, Style, as_name, encode_style
from styleforge.web import assets, events
from styleforge.web.picture_style import PictureStyle
from styleforge.web.publishing import publish_bytes

Own = dict[str, Style]
Keys = dict[str, str]

MAX_OWN = 40
MAX_CAPTION = 500
MAX_STORED_BYTES = 2**16
"""A browser holds a few megabytes for a site: many styles, but not one checkpoint."""


def find(name: str, own: Own) -> Style:
    """Finds a style by name and never by path, since a visitor may not open the server's files."""
    return own.get(name) or named_style(name)


def everything(own: Own) -> list[Style]:
    """Returns the visitor's styles, newest first, and then the server's."""
    return [*reversed(own.values()), *(each for each in list_styles() if each.name not in own)]


class Gallery:
    def __init__(self) -> None:
        self.own = gr.State({})
        with gr.Row(elem_id="chosen"):
            _card()
            with gr.Row(visible=False, elem_id="own-style") as self._actions:
                self._part = gr.Button("Choose a part", size="sm", elem_id="choose-part")
                self._refine = gr.Button("Refine", size="sm", elem_id="refine")
                self._download = gr.DownloadButton("Download", size="sm")
                self._remove = gr.Button("Remove", size="sm")
        self.picture = gr.HTML(
            elem_id="picture",
            js_on_load="element.addEventListener('chosen', () => trigger('input'))",
        )
        # gallery.js puts a tile first among the styles, which hands its picture to this button.
        self.upload = gr.UploadButton(elem_id="new-style", elem_classes="unseen")
        # The CSS draws these radio buttons as thumbnails.
        self.choice = gr.Radio(
            _captions({}),
            value=bundled_styles()[0].name,
            label="Style",
            container=False,
            elem_id="styles",
        )
        self._thumbnails = gr.HTML(elem_classes="unseen")
        self._stored = gr.JSON(visible="hidden")
        self.keys = gr.State({})
        """Each own style's localStorage key. A name could clash with one from another open page."""
        self.changed = gr.State("")
        """A token that changes whenever the visitor adds or removes a style."""
        self.offered = gr.State(None)
        """The visitor's own style whose download and picture are on offer."""
        self.offer_outputs = [self.offered, self._actions, self._download, self.picture]
        self.offer_outputs += [self._part, self._refine]
        self.inputs = [self.own, self.keys]
        self._shown = [*self.inputs, self.choice, self._thumbnails]
        self.outputs = [*self._shown, self._stored, self.changed]

    def offer(self, values: events.Values) -> events.Values:
        """Returns the updates of `offer_outputs`, of which there are none for most choices."""
        style = values[self.own].get(str(values[self.choice]))
        if style is values[self.offered]:
            return {}
        source = style if isinstance(style, PictureStyle) else None
        is_unrefined = source is not None and not source.is_refined
        updates = {
            self.offered: style,
            self._actions: gr.update(visible=style is not None),
            self.picture: source.element() if source else "",
            **{button: gr.update(visible=is_unrefined) for button in (self._part, self._refine)},
        }
        if style:
            name = f"{slug(style.name, 'style')}.safetensors"
            # The browser would edit a bare value in place, when the event next yields a skip.
            updates[self._download] = gr.update(value=publish_bytes(encode_style(style), name))
        return updates

    def wire(self, page: gr.Blocks) -> None:
        events.on(
            [page.load], _restore, self._stored, self._shown, js="() => styleforge.storedStyles()"
        )
        events.on([self._stored.change], None, self._stored, js="s => styleforge.storeStyles(s)")
        events.on([self._part.click], None, js="() => styleforge.choosePart()")
        events.on([self._refine.click], None, js="() => styleforge.openTab('Your own style')")
        events.on(
            [self._remove.click],
            _remove,
            [self.choice, *self.inputs],
            self.outputs,
            js="(name, ...rest) => [confirm(`Remove ${name} for good?`) ? name : null, ...rest]",
        )


def add(style: Style, own: Own, keys: Keys) -> tuple[Any, ...]:
    """Adds and selects a style. It takes a gallery's `inputs` and returns its `outputs`."""
    check_room(own)
    return keep(_renamed(style, own), _new_key(), own, keys)


def keep(style: Style, key: str, own: Own, keys: Keys) -> tuple[Any, ...]:
    """Selects the style and has the browser store it, in place of any with its name and key."""
    file = encode_style(style)
    stored = {key: base64.b64encode(file).decode()}
    if len(file) > MAX_STORED_BYTES:
        gr.Info("It is too large for the browser to keep, so add it again on your next visit.")
        stored = {}
    shown = _show({**own, style.name: style}, {**keys, style.name: key}, value=style.name)
    return *shown, stored, _new_key()


def _new_key() -> str:
    return f"{time.time_ns():020}"


def _remove(name: str | None, own: Own, keys: Keys) -> Any:
    if name is None or name not in own:
        return gr.skip()
    rest = {each: style for each, style in own.items() if each != name}
    shown = _show(rest, {each: keys[each] for each in rest}, value=bundled_styles()[0].name)
    return *shown, {keys[name]: None}, f"-{keys[name]}"


def _restore(stored: Any) -> tuple[Any, ...]:
    files = stored if isinstance(stored, dict) else {}
    own: Own = {}
    keys: Keys = {}
    for key in sorted(files)[-MAX_OWN:]:
        with contextlib.suppress(StyleForgeError, ValueError, TypeError):
            style = _renamed(_decode(files[key]), own)
            own[style.name], keys[style.name] = style, key
    if len(own) < len(files):
        gr.Warning("Some of the styles that this browser keeps could not be opened.")
    return _show(own, keys)


def check_room(own: Own) -> None:
    if len(own) >= MAX_OWN:
        raise StyleForgeError(f"You have {MAX_OWN} styles here; download and remove some first.")


def _show(own: Own, keys: Keys, **choice: Any) -> tuple[Any, ...]:
    return (
        own,
        keys,
        gr.update(choices=_captions(own), **choice),
        assets.thumbnails(everything(own)),
    )


def _card() -> None:
    """Lays out the card on which gallery.js shows the chosen style's painting and caption."""
    card, bundled = gr.HTML(padding=False, elem_id="card"), bundled_styles()
    paintings = [
        (style.name, assets.serve(paths.painting(style.name), card))
        for style in everything({})
        if style in bundled
    ]
    card.value = f'<chosen-style paintings="{html.escape(json.dumps(paintings))}"></chosen-style>'


def _captions(own: Own) -> list[tuple[str, str]]:
    bundled = bundled_styles()

    def caption(style: Style) -> str:
        if style in bundled:
            return f"{style.title}\n{style.artist}"
        if isinstance(style, PictureStyle) and style.is_refined:
            return f"{style.name}\nYours, refined"
        return f"{style.name}\n{'Yours' if style.name in own else style.artist}"

    return [(caption(style), style.name) for style in everything(own)]


def _renamed(style: Style, own: Own) -> Style:
    """Numbers the style's name if it is taken, so that no style replaces another."""
    taken, base = {each.name for each in everything(own)}, as_name(style.name)
    numbered = (f"{base[: MAX_NAME - 4]} {number}" for number in itertools.count(2))
    name = next(each for each in itertools.chain([base], numbered) if each not in taken)
    return dataclasses.replace(
        style, name=name, title=style.title[:MAX_CAPTION], artist=style.artist[:MAX_CAPTION]
    )


def _decode(text: str) -> Style:
    with tempfile.TemporaryDirectory() as folder:
        # `open_style` looks for convolutions beside the file and one level up; both are empty.
        file = Path(folder, "stored", "style")
        file.parent.mkdir()
        file.write_bytes(base64.b64decode(text[: 2 * MAX_STORED_BYTES]))
        return open_style(file)
