"""An image input that keeps the upload's original bytes, and shows them as we decode them."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr
import torch
from gradio.events import Dependency

from styleforge.web import assets, events, service
from styleforge.web.memo import Memo
from styleforge.web.photos import read_photo

SHOWN_SIDE = service.DEFAULT_SIDE
"""The box and the first painting then share one decoding."""
# This script sets the <img> directly. Setting the component's value instead would be taken for
# the next upload, or would overwrite it.
_SHOW = """shown => {
  const image = shown && document.querySelector(`#%s img[src*="${shown.folder}"]`);
  if (image) image.src = shown.url;
}"""


class Upload(NamedTuple):
    path: str
    version: str
    """A random token, so that picking the same example again counts as a change."""


class PhotoBox:
    def __init__(
        self, memo: gr.State, device: torch.device, first: str | None = None, **options: Any
    ) -> None:
        self._memo, self._device = memo, device
        self.image = gr.Image(first, type="filepath", image_mode=None, buttons=[], **options)
        self.upload = gr.State(Upload(self.image.value["path"], "") if first else None)
        self._shown = gr.JSON(visible="hidden")
        self._pickers: list[Callable[..., Dependency]] = []
        self._cleared: list[gr.State] = []

    def read_after(self, event: Callable[..., Dependency]) -> None:
        """Registers another event that puts a picture in the box."""
        self._pickers.append(event)

    def clears(self, state: gr.State, script: str) -> None:
        """Resets `state`, and runs `script` in the browser, whenever the picture changes."""
        self._cleared.append(state)
        events.on([self.upload.change], None, js=f"() => {{ {script} }}")

    def wire(self) -> None:
        outputs = [self._shown, self.upload, *self._cleared]
        nothing = [None] * len(outputs)

        def read(memo: Memo, file: dict[str, Any] | None, last: Upload | None = None) -> list[Any]:
            if not file:
                return nothing
            with service.as_messages("Could not open it"):
                photo = read_photo(memo, file["path"], self._device, SHOWN_SIDE)
                url = assets.data_url(photo.picture, "jpeg")
            shown = {"folder": Path(file["path"]).parent.name, "url": url}
            if last and last.path == file["path"]:  # Pressing Camera or Paste resends the file.
                return [shown, *(gr.skip() for _ in nothing[1:])]
            return [shown, Upload(file["path"], secrets.token_hex(4)), *nothing[2:]]

        for arrival in (self.image.input, *self._pickers):
            inputs = [self.image] if arrival in self._pickers else [self.image, self.upload]
            reading = events.then(
                arrival,
                read,
                [self._memo, *inputs],
                outputs,
                preprocess=False,  # The handler needs the file as it was uploaded.
                trigger_mode="always_last",
            )
            events.then(reading.success, None, self._shown, js=_SHOW % self.image.elem_id)
            events.then(reading.failure, lambda: [None, *nothing], None, [self.image, *outputs])
