// The chosen style and the Adjust panel, as the server's forms name them.

import { $, $$, element } from "./dom.js";
import { onList, styleOf } from "./gallery.js";
import { apply, changed, input, onChange, settings } from "./settings.js";

const panel = $("#adjust-panel"), slider = input("boldness");
const hint = $("#boldness").appendChild(element("p", { className: "note" }));
const defaults = { ...settings(panel), other1: "", other2: "" };

/** The style that the boldness was set for, and where its slider started. */
let dial = {};

/** Returns pairs of a style and its weight. Each added style scales down all those before it. */
function blend(values) {
  let weights = [[styleOf(values.style), 1]];
  for (const [other, share] of [[values.other1, values.share1], [values.other2, values.share2]]) {
    if (other) weights = [...weights.map(([style, weight]) => [style, weight * (1 - share)]), [styleOf(other), share]];
  }
  return weights;
}

/** Returns the mean default boldness of the styles with a dial, in the slider's units, or null. */
function defaultBoldness(values) {
  let [sum, total] = [0, 0];
  for (const [{ dials }, weight] of blend(values)) {
    const boldness = values.network ? dials[values.network] : Object.values(dials)[0];
    if (typeof boldness === "number") [sum, total] = [sum + weight * boldness, total + weight];
  }
  return total ? Math.round((slider.dataset.scale * sum) / total) : null;
}

/** A slider that was moved stays where it is until another style is chosen. */
export function followBoldness() {
  const values = settings(), start = defaultBoldness(values);
  if (values.style !== dial.style || !isMoved() || start === null) slider.value = start ?? 0;
  dial = { style: values.style, start };
  slider.disabled = start === null;
  hint.textContent = start === null ? "This style has no boldness dial." : "From gentle to nearly abstract.";
}

const isMoved = () => dial.start !== null && slider.valueAsNumber !== dial.start;

/** Until the slider is moved the boldness is null, which leaves each style at its own default. */
export function look() {
  const values = settings();
  const controls = { ...settings($(".box", panel)), boldness: isMoved() ? values.boldness : null };
  return {
    blend: blend(values).map(([style, weight]) => [style.reference ?? style.name, weight]),
    controls,
    network: values.network || null,
    size: Number(values.size),
  };
}

onChange(() => {
  followBoldness();
  const { boldness, share1, share2, ...others } = settings(panel);
  const isAdjusted = isMoved() || Object.entries(others).some(([name, value]) => value !== defaults[name]);
  $("#adjust-tab").classList.toggle("marked", isAdjusted);
});

onList((styles) => {
  for (const list of $$(".blend select")) {
    const chosen = list.value;
    list.replaceChildren(new Option("No other style", ""), ...styles.map(({ title, id }) => new Option(title, id)));
    apply({ [list.name]: chosen });
  }
});

$("#reset").onclick = () => {
  apply(defaults);
  dial = {};
  changed();
};
