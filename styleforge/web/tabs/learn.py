"""The Your own style tab: learning one from a picture, or adding one from a file."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.media.picture import CPU, Picture
from styleforge.styles.store import open_style
from styleforge.styles.style import MAX_NAME, Style, as_name
from styleforge.training.fitter import LOSS_NETWORK, FitOptions, Progress, StyleFitter
from styleforge.training.pretrained import find_loss_network
from styleforge.training.preview import Previewer
from styleforge.training.settings import default_schedule
from styleforge.web import events, gallery, publishing, readouts, service
from styleforge.web.hosting import durations
from styleforge.web.hosting.isolation import open_isolated
from styleforge.web.hosting.limits import Limits
from styleforge.web.input_panel import InputPanel
from styleforge.web.photo_box import PhotoBox


def build(panel: InputPanel) -> gr.Tab:
    styles, on_gpu = panel.gallery, panel.device.type == "cuda"
    hint = readouts.note(
        "Any picture with a texture will do: a painting, a sketch, a fabric. Learning takes "
        f"{'seconds' if on_gpu else 'a few minutes on this CPU'}. The style is yours alone, and "
        "this browser keeps it for your next visit."
    )
    with gr.Tab("Your own style") as tab:
        with gr.Row(elem_id="lesson"):
            painting = PhotoBox(
                panel.memo, CPU, label="Learn from this", sources=["upload"], elem_id="painting"
            )
            preview = gr.Image(
                label="Live preview", interactive=False, buttons=[], elem_id="preview"
            )
        with gr.Row(elem_id="lesson-settings"):
            name = gr.Textbox(label="Name", placeholder="The picture’s name", max_length=MAX_NAME)
            network = gr.Radio(
                [("Photos", networks.DEFAULT), ("Video", networks.for_video())],
                value=networks.DEFAULT,
                label="Best for",
                info=f"The {networks.DEFAULT} network, or the {networks.for_video()} one.",
                elem_id="best-for",
            )
            usual = default_schedule(panel.device.type).steps
            steps = gr.Slider(
                10,
                panel.limits.steps,
                usual,
                step=10,
                precision=0,
                buttons=[],
                label="Steps",
                info="More are slower, and a little better.",
                elem_id="steps",
            )
        with gr.Row(elem_classes="actions"):
            start = gr.Button("Learn", variant="primary", elem_id="learn")
            cancel = gr.Button("Cancel", interactive=False, elem_id="cancel", elem_classes="cancel")
            add = gr.UploadButton("Add a style file or a .pth checkpoint", elem_id="add-style")
        status = gr.HTML(hint, elem_id="lesson-status")
        learned = gr.State(None)
    events.on(
        [painting.trigger],
        lambda values: painting.receive(values) or gr.skip(),
        painting.inputs,
        painting.outputs,
        trigger_mode="always_last",
    )

    def learn(values: events.Values) -> Iterator[tuple[Any, ...]]:
        with service.as_messages("Could not learn"):
            if (picture := values[painting.upload]) is None:
                raise StyleForgeError("Add a picture to learn from first.")
            gallery.check_room(values[styles.own])
            yield readouts.progress(0, 1, "Getting ready."), None, None
            title = as_name((values[name] or "").strip() or Path(picture).stem)
            # With the fused backend, ZeroGPU would first have to compile the backward kernels.
            backend = "torch" if panel.runner.borrows else "auto"
            photo, loss_weights = panel.upload(values), find_loss_network(LOSS_NETWORK)
            began = time.perf_counter()
            options = FitOptions(
                photos=photo,
                network=values[network],
                steps=values[steps],
                backend=backend,
                device=panel.device,
                loss_weights=loss_weights,
            )
            fitter = StyleFitter(picture, title, options)
            previewer = Previewer(photo, fitter)
            needed = durations.learning(fitter.steps, values[network])
            for report, image in panel.runner.stream(needed, _previewed, fitter, previewer):
                seconds = time.perf_counter() - began
                shown = (
                    publishing.publish_preview(Picture.of(image), "lesson") if image else gr.skip()
                )
                done = report.style if report.step == report.steps else None
                yield readouts.learning_progress(report, seconds), shown, done

    def adopt(style: Any, *state: Any) -> Any:
        with service.as_messages("Could not add the style"):
            return (None, *gallery.add(style, *state)) if style else gr.skip()

    def add_file(file: str, own: gallery.Own, keys: gallery.Keys) -> tuple[Any, ...]:
        with service.as_messages("Could not add the style"):
            style = _open(Path(file), own, panel.limits)
            return readouts.note(readouts.IN_GALLERY), *gallery.add(style, own, keys)

    inputs = {painting.upload, name, network, steps, styles.own, panel.photo.upload}
    learning = events.long_job(start, cancel, learn, inputs, status, [preview, learned])
    # Adding is a separate event, since the learning job's copy of the styles may be minutes old.
    events.then(learning.success, adopt, [learned, *styles.inputs], [learned, *styles.outputs])
    events.then(
        learning.failure, lambda: readouts.note("Stopped. Nothing was kept.") + hint, None, status
    )
    events.on([add.upload], add_file, [add, *styles.inputs], [status, *styles.outputs])
    return tab


def _previewed(
    fitter: StyleFitter, previewer: Previewer
) -> Iterator[tuple[Progress, Image.Image | None]]:
    return ((each, previewer(each)) for each in fitter)


def _open(file: Path, own: gallery.Own, limits: Limits) -> Style:
    style = (open_isolated if limits.is_public else open_style)(file)
    if sum(map(_is_checkpoint, [style, *own.values()])) > limits.checkpoints:
        raise StyleForgeError(
            f"This server holds {limits.checkpoints} checkpoints for a visitor; remove one first."
        )
    return style


def _is_checkpoint(style: Style) -> bool:
    return not all(style.weights(each).convolutions.is_bundled for each in style.networks)
