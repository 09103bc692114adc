"""The Mask panel. mask_pad.js is the drawing surface."""

import base64
import io
import secrets
from functools import partial
from typing import Any

import gradio as gr
from PIL import Image

from styleforge.errors import StyleForgeError
from styleforge.media.reading import shrink
from styleforge.pipeline.adjustments import read_mask
from styleforge.pipeline.controls import FEATHER
from styleforge.web import assets, events, service
from styleforge.web.events import Values, slider_value
from styleforge.web.photo_box import SHOWN_SIDE, PhotoBox

INSIDE, OUTSIDE = "Paint only there", "Paint the rest"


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
        self._picture = gr.Textbox(visible="hidden")
        self._mask = gr.State(None)
        self._edit = gr.State("")
        """A token that changes with each edit, but not when a new photo clears the mask."""
        self.inputs = [self._mask, self._side, self._feather]
        self.triggers = [self._edit.change, self._side.input, self._feather.release]

    def wire(self, photo: PhotoBox) -> None:
        edited = [self._mask, self._edit]
        drawn, load = (partial(each, self._max_side) for each in (_drawn, _load))
        events.on(
            [self._pad.input],
            drawn,
            self._picture,
            edited,
            trigger_mode="always_last",
            js="() => document.querySelector('mask-pad').picture",
        )
        loaded = events.on([self._file.upload], load, self._file, [*edited, self._picture])
        events.then(
            loaded.success,
            None,
            self._picture,
            js="url => { document.querySelector('mask-pad').picture = url }",
        )
        photo.clears(
            self._mask, "document.querySelectorAll('mask-pad').forEach(p => p.picture = null)"
        )

    def read(self, values: Values) -> dict[str, Any]:
        """Returns this panel's controls, as keywords for `Controls`."""
        mask, feather = values[self._mask], slider_value(self._feather, values) / 100
        invert = mask is not None and values[self._side] == OUTSIDE
        return {"mask": mask, "invert_mask": invert, "feather": feather}


def _drawn(max_side: int | None, url: str | None) -> tuple[Image.Image | None, str]:
    with service.as_messages("Could not use the mask"):
        try:
            data = base64.b64decode(url.partition(",")[2]) if url else None
        except ValueError as error:
            raise StyleForgeError("The drawing did not arrive whole.") from error
        coverage = None if data is None else read_mask(io.BytesIO(data))
    kept = shrink(coverage, max_side) if coverage and coverage.getbbox() else None
    return kept, secrets.token_hex(4)


def _load(max_side: int | None, file: str) -> tuple[Image.Image, str, str]:
    with service.as_messages("Could not use the mask"):
        coverage = read_mask(file)
    shown = Image.new("RGBA", (small := shrink(coverage, SHOWN_SIDE)).size, "white")
    shown.putalpha(small)
    return shrink(coverage, max_side), secrets.token_hex(4), assets.data_url(shown, "png")
