"""The Your own style tab: refining the style of a picture, or adding a style from a file."""

import dataclasses
import time
from collections.abc import Iterator
from typing import Any

import gradio as gr
from PIL import Image

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.media.picture import Picture
from styleforge.styles.style import MAX_NAME, as_name
from styleforge.training.fitter import FitOptions, Progress, StyleFitter
from styleforge.training.pretrained import find_learning_network
from styleforge.training.preview import Previewer
from styleforge.training.settings import default_schedule
from styleforge.web import adding, events, gallery, publishing, readouts, service
from styleforge.web.hosting import durations
from styleforge.web.input_panel import InputPanel
from styleforge.web.picture_style import PictureStyle

NO_PICTURE = "Add a picture first, with the gallery’s first tile."


def build(panel: InputPanel) -> gr.Tab:
    styles, on_gpu = panel.gallery, panel.device.type == "cuda"
    hint = readouts.note(
        "Refining brings the style of your picture closer to it, and takes "
        f"{'seconds' if on_gpu else 'under a minute'}. The result is one more style. It is yours "
        "alone, and this browser keeps it for your next visit."
    )
    with gr.Tab("Your own style", render_children=True) as tab:
        with gr.Row(elem_id="lesson"):
            # gallery.js shows the chosen style's picture here.
            gr.HTML(
                f'<img alt="Your picture" hidden><p>{NO_PICTURE}</p>',
                elem_id="painting",
                js_on_load="document.querySelector('chosen-style')?.follow()",
            )
            preview = gr.Image(
                label="Live preview", interactive=False, buttons=[], elem_id="preview"
            )
        with gr.Row(elem_id="lesson-settings"):
            name = gr.Textbox(label="Name", placeholder="Optional", max_length=MAX_NAME)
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
            start = gr.Button("Refine", variant="primary", elem_id="learn")
            cancel = gr.Button("Cancel", interactive=False, elem_id="cancel", elem_classes="cancel")
            add = gr.UploadButton("Add a style file or a .pth checkpoint", elem_id="add-style")
        status = gr.HTML(hint, elem_id="lesson-status")
        learned = gr.State(None)

    def learn(values: events.Values) -> Iterator[tuple[Any, ...]]:
        with service.as_messages("Could not refine"):
            chosen = values[styles.own].get(values[styles.choice])
            if not isinstance(chosen, PictureStyle):
                raise StyleForgeError(NO_PICTURE)
            gallery.check_room(values[styles.own])
            yield readouts.progress(0, 1, "Getting ready."), None, None
            title = as_name((values[name] or "").strip() or f"{chosen.title} refined")
            # With the fused backend, ZeroGPU would first have to compile the backward kernels.
            backend = "torch" if panel.runner.borrows else "auto"
            photo, loss_weights = panel.upload(values), find_learning_network()
            began = time.perf_counter()
            options = FitOptions(
                photos=photo,
                network=values[network],
                steps=values[steps],
                backend=backend,
                device=panel.device,
                loss_weights=loss_weights,
            )
            fitter = panel.runner.run_here(lambda: StyleFitter(chosen.part(), title, options))
            previewer = Previewer(photo, fitter)
            needed = durations.learning(fitter.steps, values[network])
            for report, image in panel.runner.stream(needed, _previewed, fitter, previewer):
                seconds = time.perf_counter() - began
                shown = (
                    publishing.publish_preview(Picture.of(image), "lesson") if image else gr.skip()
                )
                done = _refined(chosen, report) if report.step == report.steps else None
                yield readouts.learning_progress(report, seconds), shown, done

    def adopt(style: Any, *state: Any) -> Any:
        with service.as_messages("Could not add the style"):
            return (None, *gallery.add(style, *state)) if style else gr.skip()

    inputs = {styles.choice, name, network, steps, styles.own, panel.photo.upload}
    learning = events.long_job(start, cancel, learn, inputs, status, [preview, learned])
    # Adding is a separate event, since the learning job's copy of the styles may be minutes old.
    events.then(learning.success, adopt, [learned, *styles.inputs], [learned, *styles.outputs])
    events.then(
        learning.failure, lambda: readouts.note("Stopped. Nothing was kept.") + hint, None, status
    )
    added = adding.on_upload(add, styles, panel.runner)
    events.then(added.success, lambda: readouts.note(readouts.IN_GALLERY), None, status)
    return tab


def _previewed(
    fitter: StyleFitter, previewer: Previewer
) -> Iterator[tuple[Progress, Image.Image | None]]:
    return ((each, previewer(each)) for each in fitter)


def _refined(style: PictureStyle, report: Progress) -> PictureStyle:
    """The style keeps its weights for the other network."""
    name = report.style.name
    weights = {**style._weights, **report.style._weights}
    return dataclasses.replace(style, name=name, title=name, _weights=weights, is_refined=True)
