"""The page's words and figures, as HTML."""

from html import escape

from styleforge.bench.ladder import LABELS, ON_KERNELS
from styleforge.bench.timing import Timing
from styleforge.media.pixels import decibels
from styleforge.web.service import Result

TIMER_HINT = '<p class="note unpainted">The time of each run will show here.</p>'
NO_PHOTO = '<p class="note">Upload a photo, or pick one of the examples.</p>'


def header(device: str, why_not_fused: str | None) -> str:
    status = (
        f'<p class="status off"><b>Painting with stock PyTorch.</b> {escape(why_not_fused)}</p>'
        if why_not_fused
        else f'<p class="status"><b>Fused kernels are ready</b> on {escape(device)}.</p>'
    )
    return (
        '<header><div><h1>Style<em>Forge</em></h1><p class="note">'
        f"Your photo, in the manner of a painting.</p></div>{status}</header>"
    )


def timer(result: Result) -> str:
    comparison = result.comparison
    timing = comparison.spreads[comparison.backend]
    return (
        f'<div class="timer"><strong>{duration(timing.median_ms)}</strong><div>'
        f"<p><b>{LABELS[comparison.backend]}</b> on {escape(comparison.device)}</p>"
        f'<p class="note">{_method(result, timing)} '
        f"Reading the photo took {duration(result.stages_ms['decode'])}, "
        f"and writing the PNG {duration(result.stages_ms['encode'])}.</p></div></div>"
    )


def race(result: Result) -> str:
    comparison = result.comparison
    slowest = max(comparison.timings.values())
    bars = "".join(
        f'<span>{LABELS[name]}</span><div><i class="{name}" '
        f'style="width:{100 * timing.median_ms / slowest:.1f}%"></i></div>'
        f"<span><b>{duration(timing.median_ms)}</b>{_spread(timing)}</span>"
        for name, timing in comparison.spreads.items()
    )
    method = _method(result, comparison.spreads[comparison.backend])
    if comparison.psnr is None:
        verdict = f"<p><b>Only stock PyTorch ran.</b> {escape(result.why_not_fused or '')}</p>"
    else:
        stock = {name: r for name, r in comparison.speedups.items() if name not in ON_KERNELS}
        figures = [_figure(_ratio(ratio), f"than {LABELS[name]}") for name, ratio in stock.items()]
        verdict = f'<div class="figures">{"".join(figures)}{_agreement(comparison.psnr)}</div>'
        method += (
            " All get the same weights and pixels, and take turns. The fused kernels store fp16."
            " Small print: 10th–90th percentile."
        )
    return (
        f'{verdict}<div class="bars">{bars}</div>{_layer_swap(comparison.timings)}'
        f'<p class="note">{escape(comparison.device)}. {method}</p>'
    )


def duration(ms: float) -> str:
    if ms >= 1000:
        return f"{ms / 1000:.2f} s"
    return f"{ms:.{2 if ms < 10 else 1 if ms < 100 else 0}f} ms"


def _method(result: Result, timing: Timing) -> str:
    subject = f"The network alone at {result.photo.width}×{result.photo.height}"
    if timing.runs == 1:
        return f"{subject}, one run."
    return (
        f"{subject}: the median of {timing.runs} runs, "
        f"after a first call of {duration(timing.first_call_ms)}."
    )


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
