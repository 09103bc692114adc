"""The Adjust panel: the network, strength, stroke size, colours and blends."""

from typing import Any

import gradio as gr

from styleforge.web import events, gallery
from styleforge.web.events import Values, slider_value

NONE = ""


class AdjustPanel:
    def __init__(self) -> None:
        self.network = gr.Radio(
            [("Automatic", NONE), ("Classic", "classic"), ("Steady", "steady")], value=NONE,
            label="Network", elem_id="network",
            info="Automatic is classic for photos, and steady for video.",
        )  # fmt: skip
        with gr.Group():
            self.strength = gr.Slider(
                0, 100, 100, step=1, label="Strength, %", buttons=[], elem_id="strength"
            )
            self.stroke = gr.Slider(
                0.5, 4, 1, step=0.1, label="Stroke size", buttons=[], elem_id="stroke"
            )
            self.keep_colors = gr.Checkbox(label="Keep the photo’s colours")
        self._blends = [_blend_row("Blend with", 50), _blend_row("And with", 33)]
        self._reset = gr.Button("Reset", size="sm")
        self._resets = gr.State(0)
        self._others = [other for other, _ in self._blends]
        sliders = [self.strength, self.stroke, *(share for _, share in self._blends)]
        self.inputs = [*sliders, self.keep_colors, self.network, *self._others]
        self.triggers = [
            *(slider.release for slider in sliders),
            *(other.change for other in self._others),
            self.keep_colors.input,
            self.network.input,
            self._resets.change,
        ]

    def wire(self, styles: gallery.Gallery) -> None:
        defaults = [each.value for each in self.inputs]
        events.on(
            [self._reset.click], lambda resets: (*defaults, resets + 1), self._resets,
            [*self.inputs, self._resets],
        )  # fmt: skip
        for other, share in self._blends:
            events.on([other.change], _show_share, other, share, preprocess=False)
            events.on([styles.own.change], _follow, [styles.own, other], other, preprocess=False)

    def weights(self, first: str, own: gallery.Own, values: Values) -> list[tuple[str, float]]:
        """Each further style takes its share from all that came before it."""
        weights, names = [(first, 1.0)], [style.name for style in gallery.everything(own)]
        for other, percent in self._blends:
            if values[other] in names:  # it may just have been removed
                share = slider_value(percent, values) / 100
                weights = [
                    *((name, w * (1 - share)) for name, w in weights),
                    (values[other], share),
                ]
        return weights


def _blend_row(label: str, share: int) -> tuple[gr.Dropdown, gr.Slider]:
    with gr.Group(elem_classes="blend"):
        other = gr.Dropdown(_choices({}), value=NONE, label=label, filterable=False)
        slider = gr.Slider(0, 100, share, step=1, label="Its share, %", buttons=[], visible=False)
    return other, slider


def _show_share(other: str) -> dict[str, Any]:
    return gr.update(visible=other != NONE)


def _choices(own: gallery.Own) -> list[tuple[str, str]]:
    names = [
        (s.name if s.name in own else s.title or s.name, s.name) for s in gallery.everything(own)
    ]
    return [("No other style", NONE), *names]


def _follow(own: gallery.Own, chosen: str) -> dict[str, Any]:
    choices = _choices(own)
    return gr.update(
        choices=choices, value=chosen if chosen in [name for _, name in choices] else NONE
    )
