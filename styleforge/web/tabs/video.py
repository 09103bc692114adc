"""The Video tab: `styleforge apply` on an uploaded clip."""

import contextlib
import math
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from styleforge.errors import StyleForgeError
from styleforge.files import slug
from styleforge.web import events, publishing, readouts, service
from styleforge.web.input_panel import InputPanel

REPORT_SECONDS = 0.25
_UNPAINTED = "At a strength of 0 the network did not run."


def build(panel: InputPanel) -> gr.Tab:
    on_gpu, limits = panel.device.type == "cuda", panel.limits
    hint = readouts.note(
        f"A video or an animated GIF of up to {limits.clip_seconds} seconds"
        f"{readouts.job_limit(limits)}. It is painted with the style, the adjustments and the "
        "output size that you have chosen, and keeps its sound."
        + ("" if on_gpu else " Without a GPU that can take minutes; 512 px is the quickest size.")
    )
    with gr.Tab("Video") as tab:
        clip = gr.File(label="Your clip", height=130, elem_id="clip")
        player = gr.Video(
            label="Painted",
            show_label=False,
            interactive=False,
            buttons=[],
            loop=True,
            visible=False,
            elem_id="film",
        )
        with gr.Row(elem_classes="actions"):
            toggle = panel.toggle("video-backend")
            start = gr.Button("Paint the clip", variant="primary")
            cancel = gr.Button("Cancel", interactive=False, elem_classes="cancel")
            download = gr.DownloadButton("Download MP4", interactive=False, elem_id="save-film")
        status = gr.HTML(hint, elem_id="film-status")

    def show(file: str | None) -> tuple[Any, Any]:
        ready = bool(file)
        return gr.update(value=file, visible=ready), gr.update(value=file, interactive=ready)

    def paint(values: events.Values) -> Iterator[tuple[Any, ...]]:
        runner = panel.bar.runner(values)
        with (
            service.as_messages(),
            panel.bar.recording_refusal(values),
            TemporaryDirectory() as folder,
        ):
            if values[clip] is None:
                raise StyleForgeError("Add a clip first.")
            pipeline = panel.pipeline(values, values[toggle], masked=False)
            source = Path(values[clip])
            stem = f"{slug(source.stem, 'clip')}-{slug(pipeline.blend.name, 'style')}"
            target = Path(folder, f"{stem}.mp4")
            runner.limits.admit_clip(source, pipeline)
            yield readouts.progress(0, 1, "Getting ready."), *show(None)
            began, shown = time.perf_counter(), -math.inf
            with contextlib.closing(runner.paint_video(source, target, pipeline)) as reports:
                for report in reports:
                    if (spent := time.perf_counter() - began) - shown > REPORT_SECONDS:
                        shown = spent
                        yield readouts.clip_progress(report, spent), gr.skip(), gr.skip()
            file = publishing.publish_file(target)
            remark = None if pipeline.controls.strength else _UNPAINTED
            yield readouts.clip_done(report, spent, remark), *show(file)

    inputs = {clip, toggle, *panel.inputs}
    job = events.long_job(start, cancel, paint, inputs, status, [player, download])
    events.then(job.failure, lambda: readouts.note("Stopped.") + hint, None, status)
    events.on([clip.upload], lambda: (hint, *show(None)), None, [status, player, download])
    panel.bar.offer_cpu_on_failure(job)
    return tab
