"""A box for any picture. It keeps the upload's own bytes, and shows them as we read them."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr
from gradio.events import Dependency

from styleforge.media.reading import read_image
from styleforge.web import events, look, service

SHOWN_SIDE = 1024
# Not as the box's value, which would be taken for the next upload, or overwrite it.
_SHOW = """shown => {
  const image = shown && document.querySelector(`#%s img[src*="${shown.folder}"]`);
  if (image) image.src = shown.url;
}"""


class Upload(NamedTuple):
    path: str
    version: str
    """Makes an example that is picked again a change."""


class PhotoBox:
    def __init__(self, first: str | None = None, **options: Any) -> None:
        self.image = gr.Image(first, type="filepath", image_mode=None, buttons=[], **options)
        self.upload = gr.State(Upload(self.image.value["path"], "") if first else None)
        self._shown = gr.JSON(visible="hidden")
        self._pickers: list[Callable[..., Dependency]] = []
        self._cleared: list[gr.State] = []

    def read_after(self, event: Callable[..., Dependency]) -> None:
        """Another way for a picture to arrive."""
        self._pickers.append(event)

    def clears(self, state: gr.State, script: str) -> None:
        """Something that belongs to one picture, on the server and in the browser."""
        self._cleared.append(state)
        events.on([self.upload.change], None, js=f"() => {{ {script} }}")

    def wire(self) -> None:
        outputs = [self._shown, self.upload, *self._cleared]
        nothing = [None] * len(outputs)

        def read(file: dict[str, Any] | None, last: Upload | None = None) -> list[Any]:
            if not file:
                return nothing
            with service.as_messages("Could not open it"):
                url = look.data_url(read_image(file["path"], SHOWN_SIDE), "jpeg")
            shown = {"folder": Path(file["path"]).parent.name, "url": url}
            if last and last.path == file["path"]:  # as it is when Camera or Paste is pressed
                return [shown, *(gr.skip() for _ in nothing[1:])]
            return [shown, Upload(file["path"], secrets.token_hex(4)), *nothing[2:]]

        for arrival in (self.image.input, *self._pickers):
            inputs = [self.image] if arrival in self._pickers else [self.image, self.upload]
            reading = events.then(
                arrival,
                read,
                inputs,
                outputs,
                preprocess=False,  # so that the picture arrives as it was uploaded
                trigger_mode="always_last",
            )
            events.then(reading.success, None, self._shown, js=_SHOW % self.image.elem_id)
            events.then(reading.failure, lambda: [None, *nothing], None, [self.image, *outputs])
