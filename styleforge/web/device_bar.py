"""The bar shown on ZeroGPU: a note on the quota, and a button that switches between GPU and CPU."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gradio as gr
from gradio.events import Dependency

from styleforge.web import events, readouts
from styleforge.web.events import Values
from styleforge.web.hosting.limits import PUBLIC_CPU
from styleforge.web.hosting.runner import NoGpu, Runner

_ON_GPU = (
    "A new photo borrows a GPU for a moment, from your daily quota at Hugging Face. "
    "Its other styles are painted in the same moment."
)
_ON_CPU = f"Painting on the CPU, up to {PUBLIC_CPU.side} px: it takes seconds, and no GPU quota."


@dataclass
class _Refusal:
    """Why ZeroGPU refused a job. It is mutated, since a handler that raises has no outputs."""

    why: str | None = None


class DeviceBar:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.on_cpu, self._refusal = gr.State(False), gr.State(_Refusal())
        self.inputs = [self.on_cpu, self._refusal]
        with gr.Row(visible=bool(runner.cpu_fallback), elem_id="device-bar"):
            self._note = gr.HTML(readouts.note(_ON_GPU), padding=False)
            self._button = gr.Button("Use the CPU", size="sm", scale=0)
        self._shown = [self._note, self._button]

    def wire(self) -> None:
        events.on([self._button.click], _switch, self.on_cpu, [*self.inputs, *self._shown])

    def runner(self, values: Values) -> Runner:
        return (values[self.on_cpu] and self._runner.cpu_fallback) or self._runner

    @contextlib.contextmanager
    def recording_refusal(self, values: Values) -> Iterator[None]:
        """Records a `NoGpu` error for `offer_cpu_on_failure`, which must be given the event."""
        try:
            yield
        except NoGpu as error:
            values[self._refusal].why = str(error)
            raise NoGpu(f"{error} You can paint on the CPU instead.") from error

    def offer_cpu_on_failure(self, event: Dependency) -> None:
        if self._runner.cpu_fallback:
            events.then(event.failure, _offer, self._refusal, self._shown)


def _switch(was_on_cpu: bool) -> tuple[Any, ...]:
    note, other = (_ON_GPU, "CPU") if was_on_cpu else (_ON_CPU, "GPU")
    button = gr.update(value=f"Use the {other}", variant="secondary")
    return not was_on_cpu, _Refusal(), readouts.note(note), button


def _offer(refusal: _Refusal) -> Any:
    if refusal.why is None:
        return gr.skip()
    button = gr.update(value="Paint on the CPU instead", variant="primary")
    return readouts.warning(refusal.why), button
