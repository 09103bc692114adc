"""The one event by which the page follows its inputs. It repaints only the tab that is in view."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gradio as gr

from styleforge.web import events, service
from styleforge.web.input_panel import InputPanel
from styleforge.web.tabs.result import ResultTab


@dataclass
class _Shown:
    """What a visitor last saw. It is mutated, since a handler that raises has no outputs."""

    inputs: list[Any] | None = None
    presses: int = 0


def follow_inputs(panel: InputPanel, tabs: Sequence[ResultTab], others: Sequence[gr.Tab]) -> None:
    # The browser sets these two itself. It counts the presses because a click that comes during a
    # painting is deferred, and may then be merged with a later change.
    in_view = gr.Textbox(tabs[0].tab.label, visible="hidden", label="in view")
    presses = gr.Number(0, visible="hidden", label="presses")
    for tab in [*(each.tab for each in tabs), *others]:
        events.on([tab.select], None, None, in_view, js=f"() => {json.dumps(tab.label)}")
    events.count([each.again.click for each in tabs if each.again], presses)
    by_label, last = {each.tab.label: each for each in tabs}, gr.State(_Shown())

    def refresh(values: events.Values) -> Iterator[Any]:
        if received := panel.receive(values):
            values = values | received  # The states among them hold for this event already.
            yield received
        shown, tab = values[last], by_label.get(str(values[in_view]))
        before, shown.inputs = shown.inputs, None
        afresh, shown.presses = values[presses] != shown.presses, values[presses]
        if tab is None:
            yield gr.skip()
            return
        inputs = [tab.tab.label, *(values[each] for each in read_by(tab))]
        if inputs == before and not afresh:
            yield gr.skip()
        elif tab.needs_photo and not panel.upload(values):
            yield blank(values[in_view])
        else:
            with service.as_messages(), panel.bar.recording_refusal(values):
                for outputs in tab.render(values, afresh):
                    yield dict(zip(tab.outputs, outputs, strict=True))
        shown.inputs = inputs

    def read_by(tab: ResultTab) -> list[Any]:
        return [each for each in (*panel.inputs, *tab.inputs) if each not in tab.ignores]

    def blank(label: str) -> Any:
        tab = by_label.get(label)
        return dict(zip(tab.outputs, tab.blank(), strict=True)) if tab else gr.skip()

    outputs = [output for tab in tabs for output in tab.outputs]
    painting = events.on(
        [*panel.changes(), in_view.change, presses.change, *(t for e in tabs for t in e.triggers)],
        refresh,
        {in_view, presses, last, *panel.receive_inputs, *(e for t in tabs for e in read_by(t))},
        [*outputs, *panel.outputs],
        trigger_mode="always_last",
        show_progress_on=[each for tab in tabs for each in tab.busy],
        **service.queue(panel.runner),
        preprocess=False,  # Gradio's validation errors are cryptic.
    )
    events.then(painting.failure, blank, in_view, outputs)
    panel.bar.offer_cpu_on_failure(painting)
