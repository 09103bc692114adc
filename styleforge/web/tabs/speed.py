"""The Speed tab: the results that we have recorded, and the benchmark run here beside them."""

import contextlib
import json
from collections.abc import Callable, Iterator
from html import escape
from typing import Annotated, Any

import torch

from styleforge import networks, paths
from styleforge.bench import charts, suite
from styleforge.bench.records import recorded
from styleforge.timing.contenders import LABELS, ON_KERNELS
from styleforge.web import readouts
from styleforge.web.forms import JobForm, one_of
from styleforge.web.hosting import durations
from styleforge.web.hosting.jobs import Work
from styleforge.web.publishing import publish_bytes, url
from styleforge.web.service import Visit

_FILES = {name: "h200" if name == networks.DEFAULT else f"h200-{name}" for name in networks.NAMES}
RECORDED = {name: f for name, f in _FILES.items() if (paths.BENCHMARKS / f"{f}.json").exists()}
"""The tab offers the networks whose results have been recorded."""
RECORDED_OPERATORS = "h100-operators"

SECTIONS: list[tuple[str, str, str, Callable[[charts.Results], str]]] = [
    (
        "Every contender",
        "All get the same weights and photo, and take turns. Each time is the network’s median.",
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


class SpeedForm(JobForm):
    network: Annotated[str, one_of(list(RECORDED))] = networks.DEFAULT
    with_compile: bool = False


def start(visit: Visit, form: SpeedForm) -> Work:
    runner, network = visit.runner, form.network
    compiles = form.with_compile and not runner.limits.is_public
    yield readouts.progress(0, 1, "Getting ready.")
    options = runner.device, network, compiles, runner.borrows
    with contextlib.closing(runner.stream(durations.MEASURING, _measure, *options)) as reports:
        for share, doing, results in reports:
            yield {"status": readouts.progress(share, 1, doing), "details": board(network, results)}
    file = publish_bytes(json.dumps(results, indent=1).encode(), f"speed-{network}.json")
    return {
        "status": answer("Measured here", results) + readouts.note(*results["left_out"]),
        "details": board(network, results),
        "downloads": {"json": url(file)},
    }


def _measure(
    device: torch.device, network: str, with_compile: bool, engine_only: bool
) -> Iterator[tuple[float, str, dict[str, Any]]]:
    run = suite.Suite.brief(device, network, with_compile, engine_only)
    for done, doing in enumerate(run):
        yield done / len(run), doing, run.results
    yield 1, "Finishing.", run.results


def answer(kind: str, results: charts.Results) -> str:
    """Says how much faster the kernels are than stock PyTorch, and than its fastest rival."""
    size, ms = charts.main_size(results), charts.main_medians(results)
    where = f"<b>{kind}, on {escape(results['device'])}:</b>"
    stock = f"a {charts.size_name(size)} photo takes {readouts.duration(ms['torch'])}"
    if "fused" not in ms:
        return f"<p>{where} {stock} on stock PyTorch. The kernels did not run.</p>"
    best = min((name for name in ms if name not in ON_KERNELS), key=ms.__getitem__)
    captions = {best: f"the fastest of the others: {LABELS[best]}", "torch": "stock PyTorch"}
    figures = "".join(
        readouts.figure(readouts.ratio(ms[name] / ms["fused"]), f"than {captions[name]}")
        for name in dict.fromkeys(["torch", best])
    )
    return (
        f'<div class="figures">{figures}</div><p>{where} {stock} on stock PyTorch, and '
        f"{readouts.duration(ms['fused'])} on the fused kernels. That is the network alone.</p>"
    )


def board(network: str, measured: charts.Results | None = None) -> str:
    """Returns the recorded charts, and beside each the measured one, once there is one."""
    parts = []
    for title, about, key, chart in SECTIONS:
        theirs = recorded(RECORDED_OPERATORS if key == "operators" else RECORDED[network])
        ours = _card("Measured here", measured, chart) if measured and measured.get(key) else ""
        cards = f'<div class="cards">{ours}{_card("Recorded", theirs, chart)}</div>'
        parts.append(f"<section><h2>{title}</h2>{readouts.note(about)}{cards}</section>")
    return "".join(parts)


def _card(kind: str, results: charts.Results, chart: Callable[[charts.Results], str]) -> str:
    facts = [results["device"]]
    if chart not in (charts.by_size, charts.operators):
        facts.insert(0, charts.size_name(charts.main_size(results)))
    date = f"<time>{escape(results['date'])}</time>"
    caption = f'<p class="note"><b>{kind}:</b> {escape(", ".join(facts))}, {date}</p>'
    return f"<div>{caption}{chart(results)}</div>"
