"""The Mask panel. mask_pad.js is the drawing surface."""

import base64
import io
from typing import Any

import gradio as gr
from PIL import Image

from styleforge.errors import StyleForgeError
from styleforge.media.reading import shrink
from styleforge.pipeline.adjustments import read_mask
from styleforge.pipeline.controls import FEATHER
from styleforge.web import assets, events, service
from styleforge.web.events import Values, slider_value
from styleforge.web.inbox import Inbox
from styleforge.web.photo_box import SHOWN_SIDE, PhotoBox

INSIDE, OUTSIDE = "Paint only there", "Paint the rest"
_PAD = "document.querySelector('mask-pad')"


class MaskPanel:
    def __init__(self, max_side: int | None) -> None:
        """Masks are shrunk to `max_side`, the largest result's, since sessions hold them."""
        self._max_side = max_side
        self._pad = gr.HTML(
            "<mask-pad></mask-pad>",
            elem_id="mask",
            js_on_load="element.addEventListener('drawn', () => trigger('input'))",
        )
        with gr.Group():
            self._side = gr.Radio([INSIDE, OUTSIDE], value=INSIDE, label="Where", show_label=False)
            self._feather = gr.Slider(
                0, 20, 100 * FEATHER, step=0.5, label="Soft edge, % of the photo", buttons=[]
            )
        self._file = gr.UploadButton("Use a mask from a file", size="sm", elem_id="mask-file")
        self._inbox, self._mask = Inbox("mask"), gr.State(None)
        self.inputs = [self._mask, self._side, self._feather]
        self.triggers = [self._inbox.trigger, self._side.input, self._feather.release]
        self.message, self.outputs = self._inbox.message, [self._mask, self._inbox.output]

    def wire(self, photo: PhotoBox) -> None:
        inbox = self._inbox
        inbox.post_after(self._pad.input, None, f"() => ({{ url: {_PAD}.picture }})")
        inbox.post_after(self._file.upload, self._file, "({ path }) => ({ path })")
        inbox.on_answer(f"({{ url }}) => {{ if (url) {_PAD}.picture = url; }}")
        clear = "document.querySelectorAll('mask-pad').forEach(pad => pad.picture = null)"
        events.on([photo.upload.change], None, None, inbox.message, js=f"() => {clear} ?? null")

    def receive(self, values: Values, has_new_photo: bool) -> Values:
        """Returns the updates of `outputs`, given `message`. A new photo clears the mask."""
        if has_new_photo:
            return {self._mask: None}
        if not (message := self._inbox.read(values)):
            return {}
        with service.as_warnings("Could not use the mask"):
            coverage = read_mask(message.path or _drawing(message.url))
            shown = {"url": _for_pad(coverage)} if message.path else {}
            kept = shrink(coverage, self._max_side) if shown or coverage.getbbox() else None
            return {self._mask: kept} | self._inbox.answer(message, **shown)
        return self._inbox.answer(message)

    def read(self, values: Values) -> dict[str, Any]:
        """Returns this panel's controls, as keywords for `Controls`."""
        mask, feather = values[self._mask], slider_value(self._feather, values) / 100
        invert = mask is not None and values[self._side] == OUTSIDE
        return {"mask": mask, "invert_mask": invert, "feather": feather}


def _drawing(url: str) -> io.BytesIO:
    try:
        return io.BytesIO(base64.b64decode(url.partition(",")[2]))
    except ValueError as error:
        raise StyleForgeError("The drawing did not arrive whole.") from error


def _for_pad(coverage: Image.Image) -> str:
    shown = Image.new("RGBA", (small := shrink(coverage, SHOWN_SIDE)).size, "white")
    shown.putalpha(small)
    return assets.data_url(shown, "png")
