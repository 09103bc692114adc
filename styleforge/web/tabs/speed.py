"""The Speed tab: the benchmark, run here, beside the results that we have recorded."""

import functools
import json
from collections.abc import Callable, Iterator
from html import escape
from typing import Any

import gradio as gr
import torch

from styleforge import networks, paths
from styleforge.bench import charts, suite
from styleforge.runtime.backends import unavailable_reason
from styleforge.web import events, publishing, readouts, service
from styleforge.web.hosting import durations
from styleforge.web.input_panel import InputPanel

_FILES = {name: "h100" if name == networks.DEFAULT else f"h100-{name}" for name in networks.NAMES}
RECORDED = {name: f for name, f in _FILES.items() if (paths.BENCHMARKS / f"{f}.json").exists()}
"""The tab offers the networks whose results have been recorded."""
RECORDED_OPERATORS = "h200-operators"
_PUBLIC = "On this server torch.compile is not run: its rows are among the recorded results."
_BORROWED = "Not measured on a borrowed GPU, which would spend your quota on compiling."

SECTIONS: list[tuple[str, str, str, Callable[[charts.Results], str]]] = [
    (
        "The ladder",
        "From what people run today to the fused engine: the same weights and photo, "
        "uint8 to uint8, the median of runs that take turns.",
        "sizes",
        charts.contenders,
    ),
    ("By size", "Both axes are logarithmic.", "sizes", charts.by_size),
    (
        "By layer",
        "Each convolution with all that happens since the one before it: PyTorch fp32 in "
        "grey, fused in orange. Marking the layers adds a little to the fused total.",
        "layers_ms",
        charts.layers,
    ),
    (
        "Peak memory",
        "What one painting adds: to the tensors on a GPU, to the process on a CPU.",
        "sizes",
        charts.memory,
    ),
    (
        "The five operators",
        "Forward, in fp16 on a GPU. Each has its own scale.",
        "operators",
        charts.operators,
    ),
]
"""Each section's title, its note, the key of the results that it needs, and its chart."""


def build(panel: InputPanel) -> gr.Tab:
    runner = panel.runner
    hint = readouts.note(
        "Measuring takes a minute or two. It uses an example photo.",
        *[_PUBLIC] * panel.limits.is_public,
    )
    with gr.Tab("Speed") as tab:
        with gr.Row(elem_classes="actions"):
            network = gr.Radio(
                list(RECORDED),
                value=networks.DEFAULT,
                label="Network",
                container=False,
                elem_id="speed-network",
                elem_classes="toggle",
            )
            start = gr.Button("Measure here", variant="primary", elem_id="measure")
            cancel = gr.Button("Cancel", interactive=False, elem_id="stop-measuring")
            download = gr.DownloadButton("Download JSON", interactive=False, elem_id="speed-json")
        with_compile = gr.Checkbox(
            label="Time the compilers too, which takes minutes",
            container=False,
            visible=not panel.limits.is_public,
        )
        status = gr.HTML(hint, padding=False, elem_id="speed-status")
        board = gr.HTML(_board(networks.DEFAULT, None, panel), padding=False, elem_id="speed")
        measured = gr.State({})  # This maps each network to its results and their file.

    def show(name: str, known: dict[str, Any]) -> tuple[Any, ...]:
        results, file = known.get(name, (None, None))
        return _board(name, results, panel), gr.update(value=file, interactive=bool(file))

    def measure(name: str, compiles: bool, known: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
        with service.as_messages("Could not measure"):
            options = panel.device, name, compiles and not panel.limits.is_public, runner.borrows
            for share, doing, results in runner.stream(durations.MEASURING, _measure, *options):
                partial = {name: (results, None)}
                yield readouts.progress(share, 1, doing), *show(name, partial), gr.skip()
        data = json.dumps(results, indent=1).encode()
        known = {**known, name: (results, publishing.publish_bytes(data, f"speed-{name}.json"))}
        yield readouts.note("Measured.", *results["left_out"]), *show(name, known), known

    inputs, outputs = [network, with_compile, measured], [board, download]
    job = events.long_job(start, cancel, measure, inputs, status, [*outputs, measured])
    events.then(job.failure, lambda: readouts.note("Stopped.") + hint, None, status)
    events.on([start.click], lambda: gr.update(interactive=False), None, network)
    for end in (job.success, job.failure):
        events.then(end, lambda: gr.update(interactive=True), None, network)
    events.on([network.input], show, [network, measured], outputs)
    return tab


def _measure(
    device: torch.device, network: str, with_compile: bool, engine_only: bool
) -> Iterator[tuple[float, str, dict[str, Any]]]:
    run = suite.Suite.brief(device, network, with_compile, engine_only)
    for done, doing in enumerate(run):
        yield done / len(run), doing, run.results
    yield 1, "Finishing.", run.results


@functools.cache
def recorded(name: str) -> dict[str, Any]:
    return json.loads((paths.BENCHMARKS / f"{name}.json").read_bytes())


def _board(network: str, live: charts.Results | None, panel: InputPanel) -> str:
    parts = []
    for title, about, key, chart in SECTIONS:
        theirs = recorded(RECORDED_OPERATORS if key == "operators" else RECORDED[network])
        if live and live.get(key):
            ours = _card("Measured here", live, chart)
        else:
            no_operators = _BORROWED if panel.runner.borrows else unavailable_reason(panel.device)
            why_not = no_operators if key == "operators" else None
            ours = f'<div class="empty">{readouts.note(why_not or "Not measured here yet.")}</div>'
        pair = f'<div class="pair">{ours}{_card("Recorded", theirs, chart)}</div>'
        parts.append(f"<h3>{title}</h3>{readouts.note(about)}{pair}")
    return "".join(parts)


def _card(kind: str, results: charts.Results, chart: Callable[[charts.Results], str]) -> str:
    facts = [results["device"], results["date"]]
    if chart not in (charts.by_size, charts.operators):
        facts.insert(0, charts.size_name(charts.main_size(results)))
    caption = f'<p class="note"><b>{kind}:</b> {escape(", ".join(facts))}</p>'
    return f"<div>{caption}{chart(results)}</div>"
