"""The Adjust panel: the network, each control that declares a label, and blends."""

import json
from typing import Any

import gradio as gr

from styleforge import networks
from styleforge.pipeline.controls import CONTROLS, Control
from styleforge.styles.blend import Blend
from styleforge.web import events, gallery
from styleforge.web.boldness_slider import BoldnessSlider
from styleforge.web.events import Values, slider_value

NONE = ""
_SHOW_SHARE = "other => ({ __type__: 'update', visible: Boolean(other) })"


class AdjustPanel:
    def __init__(self, first: Blend) -> None:
        """`first` is the style that the page opens on."""
        for_video = networks.for_video()
        self.network = gr.Radio(
            [("Automatic", NONE), *((networks.spec(name).label, name) for name in networks.NAMES)],
            value=NONE,
            label="Network",
            elem_id="network",
            info=f"Automatic is {networks.DEFAULT} for photos, and {for_video} for video.",
        )
        with gr.Group():
            self._widgets = {name: _widget(name, c) for name, c in CONTROLS.items() if c.label}
        self.boldness = BoldnessSlider(self._widgets.pop("boldness"), first)
        self._blends = [_blend_row("Blend with", 50), _blend_row("And with", 33)]
        self._reset = gr.Button("Reset", size="sm")
        self._resets = gr.Number(0, visible="hidden")
        self._others = [other for other, _ in self._blends]
        widgets = [*self._widgets.values(), *(share for _, share in self._blends)]
        self._settings = [*widgets, self.network, *self._others]
        self.inputs = [*self._settings, *self.boldness.components]
        self.triggers = [
            self.boldness.trigger,
            *(each.release if isinstance(each, gr.Slider) else each.input for each in widgets),
            *(other.change for other in self._others),
            self.network.input,
            self._resets.change,
        ]

    def wire(self, styles: gallery.Gallery) -> None:
        self.boldness.wire()
        defaults = {each: each.value for each in self._settings} | {self.boldness.style: NONE}
        restore = f"() => {json.dumps(list(defaults.values()))}"
        reset = events.on([self._reset.click], None, None, list(defaults), js=restore)
        events.then(reset.then, None, self._resets, self._resets, js="count => count + 1")
        for other, share in self._blends:
            events.on([other.change], None, other, share, js=_SHOW_SHARE)
            events.on([styles.own.change], _follow, [styles.own, other], other, preprocess=False)

    def read(self, values: Values) -> dict[str, Any]:
        """Returns this panel's controls but the boldness, as keywords for `Controls`."""
        found = {}
        for name, widget in self._widgets.items():
            if isinstance(widget, gr.Slider) and (slider := CONTROLS[name].slider):
                found[name] = slider_value(widget, values) / slider.scale
            else:
                found[name] = values[widget]
        return found

    def weights(self, first: str, own: gallery.Own, values: Values) -> list[tuple[str, float]]:
        """Returns the blend's weights. Each added style scales down all those before it."""
        weights, names = [(first, 1.0)], [style.name for style in gallery.everything(own)]
        for other, percent in self._blends:
            if values[other] in names:  # The style may just have been removed.
                share = slider_value(percent, values) / 100
                weights = [
                    *((name, w * (1 - share)) for name, w in weights),
                    (values[other], share),
                ]
        return weights


def _widget(name: str, control: Control) -> Any:
    elem_id = name.replace("_", "-")
    if control.slider is None:
        return gr.Checkbox(control.initial, label=control.label, elem_id=elem_id)
    low, high, step, scale = control.slider
    value = (control.initial or 0) * scale
    return gr.Slider(low, high, value, step=step, label=control.label, buttons=[], elem_id=elem_id)


def _blend_row(label: str, share: int) -> tuple[gr.Dropdown, gr.Slider]:
    with gr.Group(elem_classes="blend"):
        other = gr.Dropdown(_choices({}), value=NONE, label=label, filterable=False)
        slider = gr.Slider(0, 100, share, step=1, label="Its share, %", buttons=[], visible=False)
    return other, slider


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
