"""The input controls that all tabs share, and the pipeline that their values describe."""

import contextlib
from collections.abc import Iterator

import gradio as gr

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.pipeline.controls import Controls
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.runtime.backends import unavailable_reason
from styleforge.styles.blend import Blend
from styleforge.styles.store import find_blend
from styleforge.styles.style import Style
from styleforge.web import adding, gallery, service
from styleforge.web.adjust_panel import AdjustPanel
from styleforge.web.device_bar import DeviceBar
from styleforge.web.events import Values
from styleforge.web.hosting.runner import Runner
from styleforge.web.mask_panel import MaskPanel
from styleforge.web.memo import Memo
from styleforge.web.photo_box import PhotoBox

EXAMPLES = [
    str(paths.PHOTOS / f"{name}.jpg")
    for name in ("bridge", "astronaut", "bee", "cat", "dandelion", "citrus")
]
SIDES = [*((f"{side} px", side) for side in (512, 1024, 2048, 4096)), ("Full size", 0)]


class InputPanel:
    """Lays out the left column. The page renders the `size` dropdown elsewhere."""

    def __init__(self, runner: Runner, bar: DeviceBar, memo: Memo) -> None:
        self.runner, self.bar = runner, bar
        self.device, self.limits = runner.device, runner.limits
        self.memo = gr.State(memo)
        self.photo = PhotoBox(
            self.memo,
            runner.media_device,
            EXAMPLES,
            label="Your photo",
            sources=["upload", "clipboard", "webcam"],
            elem_id="photo",
        )
        with gr.Tabs(elem_id="panels"):
            with gr.Tab("Style"):
                self.gallery = gallery.Gallery()
            with gr.Tab("Adjust", render_children=True):
                self._adjust = AdjustPanel(find_blend(self.gallery.choice.value))
            with gr.Tab("Mask", render_children=True):
                self._mask = MaskPanel(self.limits.side)
        most = self.limits.side
        sides = [(label, side) for label, side in SIDES if not most or 0 < side <= most]
        self.size = gr.Dropdown(
            sides,
            value=service.DEFAULT_SIDE,
            label="Output size",
            filterable=False,
            container=False,
            elem_id="size",
            render=False,
        )
        self.inputs = {
            self.memo,
            self.photo.upload,
            self.gallery.choice,
            self.gallery.own,
            self.size,
            *self._adjust.inputs,
            *self._mask.inputs,
            *self.bar.inputs,
        }
        self.receive_inputs = {*self.photo.inputs, self._mask.message, self.gallery.offered}
        self.outputs = [
            *self.photo.outputs,
            *self._mask.outputs,
            *self.gallery.offer_outputs,
            *self._adjust.boldness.components,
        ]
        self.choice = self.gallery.choice, self._adjust.boldness.style
        """The inputs that name the chosen style."""

    def toggle(self, elem_id: str) -> gr.Radio:
        """Creates a switch between the backends, in the tab that is being built."""
        can_fuse = unavailable_reason(self.device) is None
        return gr.Radio(
            [("Fused", "fused"), ("PyTorch", "torch")],
            value="fused" if can_fuse else "torch",
            label="Backend",
            interactive=can_fuse,
            container=False,
            elem_id=elem_id,
            elem_classes="toggle",
        )

    def wire(self, page: gr.Blocks) -> None:
        self.gallery.wire(page)
        adding.on_upload(self.gallery.upload, self.gallery, self.runner)
        adding.on_part(self.gallery, self.runner)
        self._adjust.wire(self.gallery)
        self._mask.wire(self.photo)
        self.bar.wire()

    def changes(self) -> list[object]:
        """Returns the events after which a result is out of date."""
        common = [self.photo.trigger, self.gallery.changed.change, self.bar.on_cpu.change]
        style = [self.gallery.choice.select, self.size.change]
        return [*common, *style, *self._adjust.triggers, *self._mask.triggers]

    def receive(self, values: Values) -> Values:
        """Takes in a new photo, mask or choice of style, and returns the updates of `outputs`.

        It needs `receive_inputs` besides `inputs`.
        """
        photo = self.photo.receive(values)
        mask = self._mask.receive(values, has_new_photo=self.photo.upload in photo)
        updates = photo | mask | self.gallery.offer(values)
        with contextlib.suppress(StyleForgeError):  # The tab that paints reports an unknown style.
            updates |= self._adjust.boldness.follow(values, *self._chosen(values))
        return updates

    def upload(self, values: Values) -> str | None:
        return values[self.photo.upload]

    def request(self, values: Values) -> service.Request:
        return service.Request(
            self.bar.runner(values), values[self.photo.upload], values[self.memo]
        )

    def styles(self, values: Values) -> list[Style]:
        """Returns the styles that the chosen network can paint."""
        styles = gallery.everything(values[self.gallery.own])
        return [style for style in styles if self.network(values) in (None, *style.networks)]

    def network(self, values: Values) -> str | None:
        return values[self._adjust.network] or None

    def boldness(self, values: Values) -> float | None:
        """It goes with the style and not with the options, since a click on another resets it."""
        return self._adjust.boldness.read(values, *self._chosen(values))

    def options(self, values: Values, backend: str = "auto", masked: bool = True) -> PaintOptions:
        """The mask belongs to the photo, so tabs that paint anything else pass masked=False."""
        runner, mask = self.bar.runner(values), self._mask.read(values) if masked else {}
        return PaintOptions(
            controls=Controls(**self._adjust.read(values), **mask),
            network=self.network(values),
            backend=backend,
            device=runner.device,
            is_borrowed=runner.borrows,
            max_side=values[self.size] or None,
            relative_strokes=True,
        )

    def pipeline(self, values: Values, backend: str = "auto", masked: bool = True) -> ImagePipeline:
        blend = self._blend(values[self.gallery.choice], values).at(self.boldness(values))
        return ImagePipeline(blend, self.options(values, backend, masked))

    def in_every_style(self, values: Values, options: PaintOptions) -> Iterator[ImagePipeline]:
        """Yields the pipelines that a click in the gallery could ask for."""
        for style in self.styles(values):
            if (blend := self._blend(style.name, values)).networks:
                yield ImagePipeline(blend, options)

    def _chosen(self, values: Values) -> tuple[str, Blend, str | None]:
        """Returns the gallery's choice, the blend that begins with it, and the network."""
        name = str(values[self.gallery.choice])
        return name, self._blend(name, values), self.network(values)

    def _blend(self, first: str, values: Values) -> Blend:
        own = values[self.gallery.own]
        weights = self._adjust.weights(first, own, values)
        return Blend.of((gallery.find(name, own), weight) for name, weight in weights)
