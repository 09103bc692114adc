"""The page's words and figures, as HTML."""

import math
from dataclasses import replace
from html import escape

from styleforge.media.pixels import decibels
from styleforge.pipeline import reports
from styleforge.pipeline.image import ImagePipeline
from styleforge.timing.contenders import LABELS, ON_KERNELS
from styleforge.timing.measure import Timing
from styleforge.timing.stopwatch import STAGES
from styleforge.training.fitter import Progress
from styleforge.web.hosting.limits import Limits
from styleforge.web.result import Result

NOTHING = '<p class="note">Nothing is painted. Choose a photo, or try again.</p>'
MIN_SHOWN_MS = 0.1
"""A shorter stage had nothing to do."""
IN_GALLERY = "It is first in the gallery, and chosen: open Paint to use it."


def header(device: str, why_not_fused: str | None, why_not_gpu: str | None = None) -> str:
    status = (
        f'<p class="status off"><b>Painting with stock PyTorch.</b> {escape(why_not_fused)}</p>'
        if why_not_fused
        else f'<p class="status"><b>Fused kernels are ready</b> on {escape(device)}.</p>'
    )
    return (
        '<header><div><h1>Style<em>Forge</em></h1><p class="note">'
        f"Your photo, in the manner of a painting.</p></div>{status}</header>"
    ) + (warning(f"The GPU is not in use. {why_not_gpu}") if why_not_gpu else "")


def timer(result: Result) -> str:
    comparison = result.comparison
    timing = comparison.spreads[comparison.backend]
    return (
        f'<div class="timer"><strong>{duration(timing.median_ms)}</strong><div>'
        f"<p><b>{LABELS[comparison.backend]}</b> on {escape(comparison.device)}</p>"
        f"{note(_method(result, timing))}{_earlier(result, 'Paint')}"
        f"{_adjustments(result.pipeline)}</div></div>"
        f"{_stages(result.watch.stages_ms, timing)}"
    )


def comparison_chart(result: Result) -> str:
    comparison = result.comparison
    slowest = max(comparison.timings.values())
    bars = "".join(
        f'<span>{LABELS[name]}</span><div><i class="{name}" '
        f'style="width:{100 * timing.median_ms / slowest:.1f}%"></i></div>'
        f"<span><b>{duration(timing.median_ms)}</b>{_spread(timing)}</span>"
        for name, timing in comparison.spreads.items()
    )
    method = _method(result, comparison.spreads[comparison.backend])
    around = result.around_network_ms
    whole = {name: around + comparison.timings[name] for name in result.pictures}
    if comparison.psnr is None:
        verdict = f"<p><b>Only stock PyTorch ran.</b> {escape(result.why_not_fused or '')}</p>"
    else:
        stock = {name: r for name, r in comparison.speedups.items() if name not in ON_KERNELS}
        figures = [
            _figure(_ratio(ratio), f"than {LABELS[name]}, network alone")
            for name, ratio in stock.items()
        ]
        caption = f"than {LABELS['torch']}, from file to file"
        figures.append(_figure(_ratio(whole["torch"] / whole["fused"]), caption))
        verdict = f'<div class="figures">{"".join(figures)}{_agreement(comparison.psnr)}</div>'
        method += " All get the same weights and pixels, and take turns."
        if "torch-fp16" in comparison.spreads:
            method += " The fused kernels store fp16. Small print: 10th–90th percentile."
    return (
        f'{verdict}<div class="bars">{bars}</div>{_layer_swap(comparison.timings)}'
        f'<p class="note">{escape(comparison.device)}. {method}</p>{_file_to_file(whole, around)}'
        f"{_earlier(result, 'Time it again')}{_adjustments(result.pipeline)}"
    )


def note(*lines: str) -> str:
    return "".join(f'<p class="note">{escape(line)}</p>' for line in lines)


def warning(line: str) -> str:
    return f'<p class="warning" role="alert">{escape(line)}</p>'


def limits(of: Limits, keep_seconds: int) -> str:
    side = f", and paints up to {of.side} px" if of.side else ""
    return note(
        f"This server takes files of up to {of.upload_mb} MB and {of.upload_megapixels} megapixels"
        f"{side}. It deletes uploads and results after {math.ceil(keep_seconds / 60)} minutes."
    )


def job_limit(of: Limits) -> str:
    """Returns the clause that states a public server's megapixel limit, or an empty string."""
    return f" and {of.job_megapixels} megapixels in all" if of.is_public else ""


def progress(done: float, total: int, *lines: str) -> str:
    return f'<progress value="{done}" max="{total}"></progress>{note(*lines)}'


def learning_progress(report: Progress, seconds: float) -> str:
    if report.step == report.steps:
        return note(f"Made {report.style.name} in {seconds:.1f} s. {IN_GALLERY}")
    left = _time_left(seconds, report.step / report.steps)
    return progress(report.step, report.steps, f"Step {report.step} of {report.steps}; {left}.")


def clip_progress(report: reports.Progress, seconds: float) -> str:
    if not report.total_seconds:
        return note(f"Painted {report.seconds:.1f} s of the clip, to frame {report.frames}.")
    share = min(report.seconds / report.total_seconds, 1)
    line = f"Painted {report.seconds:.1f} of {report.total_seconds:.1f} s"
    return progress(share, 1, f"{line}; {_time_left(seconds, share)}.")


def clip_done(report: reports.Progress, seconds: float, remark: str | None) -> str:
    details = f"{report.frames} frames in {seconds:.1f} s, with decoding and encoding."
    return (
        f'<div class="timer"><strong>{report.frames / seconds:.1f} fps</strong><div>'
        f"<p><b>{LABELS[report.backend]}</b>, {report.network} network</p>"
        f"{note(details, *filter(None, [remark]))}</div></div>"
        f"{''.join(map(warning, report.warnings))}"
    )


def duration(ms: float) -> str:
    if ms >= 1000:
        return f"{ms / 1000:.2f} s"
    return f"{ms:.{2 if ms < 10 else 1 if ms < 100 else 0}f} ms"


def _stages(stages_ms: dict[str, float], timing: Timing) -> str:
    labels = STAGES | ({"network": "Network, set-up and all runs"} if timing.runs > 1 else {})
    items = "".join(
        f"<li>{labels[stage]} <b>{duration(ms)}</b></li>"
        for stage, ms in stages_ms.items()
        if ms >= MIN_SHOWN_MS
    )
    whole = note(f"On the server this request took {duration(sum(stages_ms.values()))}.")
    return f'<div class="stages">{whole}<ul>{items}</ul></div>'


def _time_left(seconds: float, share: float) -> str:
    left = seconds * (1 / share - 1) if share > 0 else 0
    return f"about {left / 60:.0f} minutes to go" if left > 90 else f"about {left:.0f} s to go"


def _method(result: Result, timing: Timing) -> str:
    first, *fine = (f"{w}×{h}" for w, h in result.pipeline.adjustments.passes(result.photo.size))
    subject = f"The network alone at {first}"
    if fine:
        subject = f"The network at {first} and its fine pass at {fine[0]}, with their resampling"
    if timing.runs == 1:
        return f"{subject}, one run."
    return (
        f"{subject}: the median of {timing.runs} runs, "
        f"after a first call of {duration(timing.first_call_ms)}."
    )


def _earlier(result: Result, button: str) -> str:
    line = f"This time is from an earlier run, whose output was kept. “{button}” runs it afresh."
    return f'<p class="note earlier">{line}</p>' if result.is_repeat else ""


def _file_to_file(whole: dict[str, float], around: float) -> str:
    times = "; ".join(f"{LABELS[name]}, {duration(ms)}" for name, ms in whole.items())
    return note(
        f"From file to file: {times}. That is the network’s time, and {duration(around)} for "
        "decoding, the controls and a JPEG, which every backend does with the same code."
    )


def _adjustments(pipeline: ImagePipeline) -> str:
    """Lists the settings that are not at their defaults, since their panels may be out of sight."""
    shares = pipeline.blend.shares
    mix = " + ".join(f"{share:.0%} {style.title or style.name}" for style, share in shares)
    blend = [mix] if len(shares) > 1 else []
    network = [f"the {pipeline.network} network"] if pipeline.options.network else []
    controls = replace(pipeline.controls, boldness=pipeline.blend.boldness)
    listed = ", ".join([*blend, *controls.summaries(), *network])
    return note(f"With {listed}.") if listed else ""


def _spread(timing: Timing) -> str:
    return f"<small>{timing.p10_ms:.2f}–{timing.p90_ms:.2f}</small>" if timing.runs > 1 else ""


def _layer_swap(timings: dict[str, float]) -> str:
    if "fuse-fp16" not in timings:
        return ""
    ratio = _ratio(timings["torch-fp16"] / timings["fuse-fp16"])
    return (
        "<p><code>fuse()</code> only swaps the norm layers, and works on any model. "
        f"Here that alone is <b>{ratio}</b> than {LABELS['torch-fp16']}.</p>"
    )


def _ratio(speedup: float) -> str:
    return f"{speedup:.1f}× faster" if speedup >= 1 else f"{1 / speedup:.1f}× slower"


def _agreement(psnr: float) -> str:
    if (rounded := decibels(psnr)) is None:
        return _figure("Identical", "pictures")
    return _figure(f"{rounded} dB", "PSNR between the two pictures")


def _figure(value: str, caption: str) -> str:
    return f'<div><strong>{value}</strong><p class="note">{caption}</p></div>'
