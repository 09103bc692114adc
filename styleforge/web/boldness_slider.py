"""The Boldness slider, which starts from each style's own default."""

import json
from statistics import fmean
from typing import Any

import gradio as gr

from styleforge.styles.blend import Blend
from styleforge.web import events
from styleforge.web.events import Values, slider_value

HINT = "From gentle to nearly abstract."
NO_DIAL = "This style has no boldness dial."
_ENABLE = f"""start => ({{
  __type__: "update",
  interactive: Boolean(start),
  info: start ? {json.dumps(HINT)} : {json.dumps(NO_DIAL)},
}})"""


class BoldnessSlider:
    """Until it is moved it stands for None, which leaves each style at its own default.

    Beside its value the browser holds the style that it was set for, and where it started. So no
    event can apply one style's boldness to the next, and choosing a style needs no second event.
    """

    def __init__(self, slider: gr.Slider, first: Blend) -> None:
        self._slider, self.trigger = slider, slider.release
        start = self._default(first, None)
        slider.value, slider.interactive = start or 0, start is not None
        slider.info = NO_DIAL if start is None else HINT
        self.style = gr.Textbox(first.name, visible="hidden", label="boldness style")
        """Clearing it returns the slider to the default in the next event."""
        self._start = gr.Textbox(_text(start), visible="hidden", label="boldness start")
        self.components: list[Any] = [slider, self.style, self._start]

    def wire(self) -> None:
        events.on([self._start.change], None, self._start, self._slider, js=_ENABLE)

    def read(self, values: Values, chosen: str, blend: Blend, network: str | None) -> float | None:
        """Returns the boldness of `blend`, which begins with the gallery's `chosen` style."""
        value = round(slider_value(self._slider, values))
        is_moved = values[self.style] == chosen and values[self._start] not in ("", _text(value))
        has_dial = self._default(blend, network) is not None
        return value / self._slider.maximum if is_moved and has_dial else None

    def follow(self, values: Values, chosen: str, blend: Blend, network: str | None) -> Values:
        """Returns the updates of `components`. A moved slider stays until the next style."""
        start = self._default(blend, network)
        wanted: Values = {self.style: chosen, self._start: _text(start)}
        if self.read(values, chosen, blend, network) is None:
            wanted[self._slider] = start or 0
        return {each: value for each, value in wanted.items() if values[each] != value}

    def _default(self, blend: Blend, network: str | None) -> int | None:
        """Returns the mean default of the styles with a dial, in the slider's units."""
        dials = [
            (style.boldness or 0, share)
            for style, share in blend.shares
            if network in (None, *style.networks) and style.has_dial(network)
        ]
        return round(self._slider.maximum * fmean(*zip(*dials, strict=True))) if dials else None


def _text(position: int | None) -> str:
    return "" if position is None else str(position)
