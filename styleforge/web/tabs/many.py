"""The Many photos tab: `styleforge apply` on uploads, into a ZIP file."""

import dataclasses
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from styleforge.files import slug
from styleforge.media import JPEG_QUALITY
from styleforge.pipeline.image import ImagePipeline
from styleforge.pipeline.jobs import Job, plan_batch
from styleforge.web import events, publishing, readouts, service
from styleforge.web.input_panel import InputPanel


def build(panel: InputPanel) -> gr.Tab:
    hint = (
        f"Up to {panel.limits.photos} photos{readouts.job_limit(panel.limits)}, painted with the "
        "style, the adjustments and the output size that you have chosen, but without the mask."
    )
    with gr.Tab("Many photos") as tab:
        files = gr.File(file_count="multiple", label="Photos", height=320, elem_id="many")
        quality = gr.Slider(
            1,
            100,
            JPEG_QUALITY,
            step=1,
            label="JPEG quality",
            info="A JPEG is saved as a JPEG again, and any other photo without loss.",
            buttons=[],
        )
        with gr.Row(elem_classes="actions"):
            start = gr.Button("Paint them all", variant="primary")
            cancel = gr.Button("Cancel", interactive=False, elem_classes="cancel")
            download = gr.DownloadButton("Download ZIP", interactive=False, elem_id="save-many")
        status = gr.HTML(readouts.note(hint), elem_id="many-status")

    def paint(values: events.Values) -> Iterator[tuple[str, Any]]:
        runner, uploads = panel.bar.runner(values), values[files] or []
        with (
            service.as_messages(),
            panel.bar.recording_refusal(values),
            TemporaryDirectory() as folder,
        ):
            chosen, out = panel.pipeline(values, masked=False), Path(folder, "painted")
            level = round(events.slider_value(quality, values))
            pipeline = ImagePipeline(
                chosen.blend, dataclasses.replace(chosen.options, quality=level)
            )
            runner.limits.admit_photos([Path(each) for each in uploads], pipeline)
            jobs, errors = _jobs(uploads, out), []
            yield (
                readouts.progress(0, len(jobs), "Painting."),
                gr.update(value=None, interactive=False),
            )
            for done, outcome in enumerate(runner.paint_files(jobs, pipeline), 1):
                errors += [outcome.error] if outcome.error else []
                note = f"Painted {done - len(errors)} of {len(jobs)} in {pipeline.blend.name}."
                yield readouts.progress(done, len(jobs), note, *errors), gr.skip()
            if len(errors) < len(jobs):
                stem = f"{folder}/photos-{slug(pipeline.blend.name, 'style')}"
                packed = publishing.publish_file(Path(shutil.make_archive(stem, "zip", out)))
                yield readouts.note(note, *errors), gr.update(value=packed, interactive=True)

    job = events.long_job(start, cancel, paint, {files, quality, *panel.inputs}, status, [download])
    events.then(job.failure, lambda: readouts.note("Stopped.", hint), None, status)
    panel.bar.offer_cpu_on_failure(job)
    return tab


def _jobs(uploads: list[str], out: Path) -> list[Job]:
    """Plans a job for each upload. Output names are numbered where uploads share a name."""
    out.mkdir()
    jobs: dict[str, Job] = {}
    for number, upload in enumerate(uploads, 1):
        (job,) = plan_batch([Path(upload)], out).jobs
        # A video is made to fail like any other non-picture, since it has its own tab and limits.
        source, target = job.source, job.target.with_suffix(".png") if job.is_video else job.target
        while target.name.lower() in jobs:
            target = target.with_stem(f"{target.stem}-{number}")
        jobs[target.name.lower()] = Job(source, target)
    return list(jobs.values())
