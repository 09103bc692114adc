"""The page's words and figures, as HTML."""

from dataclasses import replace
from html import escape

from styleforge.media.pixels import decibels
from styleforge.pipeline import reports
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.timing.contenders import LABELS, ON_KERNELS
from styleforge.timing.measure import Timing
from styleforge.timing.stopwatch import STAGES
from styleforge.training.fitter import Progress
from styleforge.web.result import Result

MIN_SHOWN_MS = 0.1
"""A shorter stage had nothing to do."""


def timer(result: Result) -> str:
    comparison = result.comparison
    timing = comparison.spreads[comparison.backend]
    return (
        f'<div class="timer"><strong>{duration(timing.median_ms)}</strong><div>'
        f"<p><b>{LABELS[comparison.backend]}</b> on {escape(comparison.device)}</p>"
        f"{note(_method(result, timing))}{_earlier(result, 'Paint')}"
        f"{settings(result.pipeline)}</div></div>"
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
    if (psnr := result.psnr) is None:
        verdict = f"<p><b>Only stock PyTorch ran.</b> {escape(result.why_not_fused or '')}</p>"
    else:
        stock = {name: r for name, r in comparison.speedups.items() if name not in ON_KERNELS}
        figures = [
            figure(ratio(speedup), f"than {LABELS[name]}, network alone")
            for name, speedup in stock.items()
        ]
        caption = f"than {LABELS['torch']}, from file to file"
        figures.append(figure(ratio(whole["torch"] / whole["fused"]), caption))
        verdict = f'<div class="figures">{"".join(figures)}{_agreement(psnr)}</div>'
        method += " All get the same weights and pixels, and take turns."
        if "torch-fp16" in comparison.spreads:
            method += " The fused kernels store fp16. Small print: 10th–90th percentile."
    return (
        f'{verdict}<div class="bars">{bars}</div>{_layer_swap(comparison.timings)}'
        f'<p class="note">{escape(comparison.device)}. {method}</p>{_file_to_file(whole, around)}'
        f"{_earlier(result, 'Time it again')}{settings(result.pipeline)}"
    )


def note(*lines: str) -> str:
    return "".join(f'<p class="note">{escape(line)}</p>' for line in lines)


def warnings(*lines: str) -> str:
    return "".join(f'<p class="warning">{escape(line)}</p>' for line in lines)


def progress(done: float, total: int, *lines: str) -> str:
    return f'<progress value="{done}" max="{total}"></progress>{note(*lines)}'


def learning_progress(report: Progress, seconds: float) -> str:
    left = _time_left(seconds, report.step / report.steps)
    return progress(report.step, report.steps, f"Step {report.step} of {report.steps}; {left}.")


def clip_progress(report: reports.Progress, seconds: float) -> str:
    if not report.total_seconds:
        return note(f"Painted {report.seconds:.1f} s of the clip, to frame {report.frames}.")
    share = min(report.seconds / report.total_seconds, 1)
    line = f"Painted {report.seconds:.1f} of {report.total_seconds:.1f} s"
    return progress(share, 1, f"{line}; {_time_left(seconds, share)}.")


def clip_done(report: reports.Progress, seconds: float, name: str, pipeline: ImagePipeline) -> str:
    details = f"{report.frames} frames in {seconds:.1f} s, with decoding and encoding."
    unpainted = (
        [] if pipeline.controls.strength else ["At a strength of 0 the network did not run."]
    )
    return (
        f'<div class="timer"><strong>{report.frames / seconds:.1f} fps</strong><div>'
        f"<p><b>{LABELS[report.backend]}</b>, {report.network} network</p>"
        f"{note(f'{name} in {pipeline.blend.caption}: {details}', *unpainted)}{settings(pipeline)}"
        f"</div></div>{warnings(*report.warnings)}"
    )


def settings(pipeline: ImagePipeline) -> str:
    shares = pipeline.blend.shares
    mix = " + ".join(f"{share:.0%} {style.title or style.name}" for style, share in shares)
    return adjustments(pipeline.options, pipeline.blend.boldness, *[mix] * (len(shares) > 1))


def adjustments(options: PaintOptions, boldness: float | None, *first: str) -> str:
    """Lists the settings that are not at their defaults, since their panels may be out of sight."""
    network = [f"the {options.network} network"] if options.network else []
    controls = replace(options.controls, boldness=boldness)
    listed = ", ".join([*first, *controls.summaries(), *network])
    return note(f"With {listed}.") if listed else ""


def ratio(speedup: float) -> str:
    return f"{speedup:.1f}× faster" if speedup >= 1 else f"{1 / speedup:.1f}× slower"


def figure(value: str, caption: str) -> str:
    return f'<div><strong>{value}</strong><p class="note">{caption}</p></div>'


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
    size = result.photo.size
    first, *fine = passes = result.pipeline.adjustments.passes(size)
    subject = f"The network alone at {_size(first)}"
    if fine:
        subject = (
            f"The network at {_size(first)} and its fine pass at {_size(fine[0])}, "
            "with their resampling"
        )
    runs = f": the median of {timing.runs} runs, after a first call of "
    runs = ", one run" if timing.runs == 1 else runs + duration(timing.first_call_ms)
    return f"{subject}{runs}." + f" The picture is {_size(size)}." * (passes[-1] != size)


def _size(size: tuple[int, int]) -> str:
    return "{}×{}".format(*size)


def _earlier(result: Result, button: str) -> str:
    line = f"This time is from an earlier run, whose output was kept. “{button}” runs it afresh."
    return f'<p class="note earlier">{line}</p>' if result.is_repeat else ""


def _file_to_file(whole: dict[str, float], around: float) -> str:
    times = "; ".join(f"{LABELS[name]}, {duration(ms)}" for name, ms in whole.items())
    return note(
        f"From file to file: {times}. That is the network’s time, and {duration(around)} for "
        "decoding, the controls and a JPEG, which every backend does with the same code."
    )


def _spread(timing: Timing) -> str:
    return f"<small>{timing.p10_ms:.2f}–{timing.p90_ms:.2f}</small>" if timing.runs > 1 else ""


def _layer_swap(timings: dict[str, float]) -> str:
    if "fuse-fp16" not in timings:
        return ""
    gain = ratio(timings["torch-fp16"] / timings["fuse-fp16"])
    return (
        "<p><code>fuse()</code> only swaps the norm layers, and works on any model. "
        f"Here that alone is <b>{gain}</b> than {LABELS['torch-fp16']}.</p>"
    )


def _agreement(psnr: float) -> str:
    if (rounded := decibels(psnr)) is None:
        return figure("Identical", "pictures")
    return figure(f"{rounded} dB", "PSNR between the two pictures")
