"""An image input that keeps the upload's original bytes, and shows them as we decode them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr
import torch

from styleforge.web import assets, events, service
from styleforge.web.events import Values
from styleforge.web.inbox import Inbox
from styleforge.web.photos import read_photo

SHOWN_SIDE = service.DEFAULT_SIDE
"""The box and the first painting then share one decoding."""
# This script sets the <img> directly. Setting the component's value instead would be taken for
# the next upload, or would overwrite it.
_SHOW = """({ folder, url }) => {
  if (!url) return [null];
  const image = document.querySelector(`#%s img[src*="${folder}"]`);
  if (image) image.src = url;
}"""
_PICK = """index => ({
  ...%s[index],
  url: document.querySelectorAll("#examples img")[index].src,
})"""


class PhotoBox:
    """Its owner has an event call `receive` at each `trigger`, with its `inputs` and `outputs`."""

    def __init__(
        self, memo: gr.State, device: torch.device, examples: Sequence[str], **options: Any
    ) -> None:
        self._memo, self._device = memo, device
        self._image = gr.Image(examples[0], type="filepath", image_mode=None, buttons=[], **options)
        self.upload = gr.State(self._image.value["path"])
        self._inbox = inbox = Inbox(options["elem_id"])
        self.trigger = inbox.trigger
        self.inputs, self.outputs = {memo, self.upload, inbox.message}, [self.upload, inbox.output]
        for arrival in (self._image.input, self._offer(examples)):
            inbox.post_after(arrival, self._image, "file => ({ path: file?.path })")
        inbox.on_answer(_SHOW % options["elem_id"], [self._image])

    def receive(self, values: Values) -> Values:
        """Returns the updates of `outputs`. They include `upload` only if the picture changed."""
        if not (message := self._inbox.read(values)):
            return {}
        upload, shown = None, {}
        if message.path:
            with service.as_warnings("Could not open it"):
                photo = read_photo(values[self._memo], message.path, self._device, SHOWN_SIDE)
                url = assets.data_url(photo.picture, "jpeg")
                upload, shown = message.path, {"folder": Path(message.path).parent.name, "url": url}
        # Pressing Camera or Paste resends the file.
        changed = {} if upload == values[self.upload] else {self.upload: upload}
        return changed | self._inbox.answer(message, **shown)

    def _offer(self, examples: Sequence[str]) -> Any:
        """Returns the event that follows a pick. gr.Examples would ask the server for the file."""
        shown = gr.Dataset(
            components=[self._image],
            samples=[[file] for file in examples],
            label="Or try one of these",
            elem_id="examples",
        )
        files = json.dumps([file for (file,) in shown.samples])
        return events.on([shown.click], None, shown, self._image, js=_PICK % files).then
