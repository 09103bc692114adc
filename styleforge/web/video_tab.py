"""The Video tab: `styleforge apply` on an uploaded clip."""

import contextlib
import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.processing_utils import save_file_to_cache
from gradio.utils import get_upload_folder

from styleforge.engine.reel import shimmer_warning
from styleforge.engine.video import Progress, paint_video
from styleforge.errors import StyleForgeError
from styleforge.files import slug
from styleforge.web import events, readouts, service, worker
from styleforge.web.studio import Studio

GPU_SECONDS, CPU_SECONDS = 120, 15
"""The longest clip."""
MAX_RATE = 60
"""A clip with more frames a second may be only so much shorter."""
GRACE = 0.5
"""A clip that a player calls 15 seconds long may be a little longer."""
REPORT_SECONDS = 0.25
_UNPAINTED = "At a strength of 0 the network did not run."


def build(studio: Studio) -> gr.Tab:
    on_gpu = studio.device.type == "cuda"
    limit = GPU_SECONDS if on_gpu else CPU_SECONDS
    hint = readouts.note(
        f"A video or an animated GIF of up to {limit} seconds. It is painted with the style, the "
        "adjustments and the output size that you have chosen, and keeps its sound."
        + ("" if on_gpu else " Without a GPU that can take minutes; 512 px is the quickest size.")
    )
    with gr.Tab("Video") as tab:
        clip = gr.File(label="Your clip", height=130, elem_id="clip")
        film = gr.Video(
            label="Painted", show_label=False, interactive=False, buttons=[], loop=True,
            visible=False, elem_id="film",
        )  # fmt: skip
        with gr.Row(elem_classes="actions"):
            toggle = studio.toggle("video-backend")
            start = gr.Button("Paint the clip", variant="primary")
            cancel = gr.Button("Cancel", interactive=False, elem_classes="cancel")
            download = gr.DownloadButton("Download MP4", interactive=False, elem_id="save-film")
        status = gr.HTML(hint, elem_id="film-status")

    def show(file: str | None) -> tuple[Any, Any]:
        return gr.update(value=file, visible=bool(file)), gr.update(
            value=file, interactive=bool(file)
        )

    def paint(values: events.Values) -> Iterator[tuple[Any, ...]]:
        with service.as_messages(), tempfile.TemporaryDirectory() as folder:
            if values[clip] is None:
                raise StyleForgeError("Add a clip first.")
            easel, source = studio.easel(values, values[toggle], masked=False), Path(values[clip])
            target = Path(
                folder, f"{slug(source.stem, 'clip')}-{slug(easel.blend.name, 'style')}.mp4"
            )
            yield readouts.progress(0, 1, "Getting ready."), *show(None)
            began, shown = time.perf_counter(), -math.inf
            with contextlib.closing(worker.in_turns(paint_video(source, target, easel))) as reports:
                for report in reports:
                    _check_length(source, report, limit)
                    if (spent := time.perf_counter() - began) - shown > REPORT_SECONDS:
                        shown = spent
                        yield readouts.clip_progress(report, spent), gr.skip(), gr.skip()
            file = save_file_to_cache(target, get_upload_folder())
            remark = shimmer_warning(easel) if easel.controls.strength else _UNPAINTED
            yield readouts.clip_done(report, spent, remark), *show(file)

    inputs = {clip, toggle, *studio.inputs}
    job = events.long_job(start, cancel, paint, inputs, status, [film, download])
    events.then(job.failure, lambda: readouts.note("Stopped.") + hint, None, status)
    events.on([clip.upload], lambda: (hint, *show(None)), None, [status, film, download])
    return tab


def _check_length(source: Path, report: Progress, limit: int) -> None:
    """At the first frame, if the file states its length."""
    too_long = max(report.seconds, report.total_seconds or 0) > limit + GRACE
    if too_long or report.frames > (limit + GRACE) * MAX_RATE:
        raise StyleForgeError(
            f"{source.name} is longer than {limit} seconds or {limit * MAX_RATE} frames; shorten "
            "it, or paint it with `styleforge apply`, which has no limit."
        )
