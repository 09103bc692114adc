// The settings are the page's named inputs. This module reads, keeps and restores them, and tells
// the rest of the page when anything that a result depends on has changed.

import { $, $$, app } from "./dom.js";
import { save, state } from "./storage.js";

const listeners = [];

/** `isFinal` is false while a slider is still dragged, or a number still typed. */
export const onChange = (listener) => listeners.push(listener);

/** Brings the page into line with its inputs. */
export function refresh(isFinal) {
  for (const listener of listeners) listener(isFinal);
  for (const range of $$(".slider [type=range]")) {
    const number = range.previousElementSibling;
    if (isFinal || number !== document.activeElement) number.value = range.value;
    number.disabled = range.disabled;
  }
}

export function changed(isFinal = true) {
  refresh(isFinal);
  if (!isFinal) return;
  state.settings = settings();
  save();
}

export function settings(within = app) {
  const values = {};
  for (const input of $$("[name]", within)) {
    if (input.type === "range") values[input.name] = input.valueAsNumber / input.dataset.scale;
    else if (input.type === "checkbox") values[input.name] = input.checked;
    else if (input.type !== "radio" || input.checked) values[input.name] = input.value;
  }
  return values;
}

/** Sets those values that the inputs can take. A server may have changed since they were kept. */
export function apply(values) {
  for (const input of $$("[name]", app)) {
    const value = values[input.name];
    if (value === undefined) continue;
    if (input.type === "range") input.value = value * input.dataset.scale;
    else if (input.type === "checkbox") input.checked = value;
    else if (input.type === "radio") input.checked ||= input.value === value && !input.disabled;
    else if (!input.options || [...input.options].some((each) => each.value === value)) input.value = value;
  }
}

for (const type of ["input", "change"]) {
  app.addEventListener(type, ({ target }) => {
    // A slider keeps a typed number within its range.
    if (target.type === "number" && target.value) target.nextElementSibling.value = target.value;
    if (target.name || target.type === "number") changed(type === "change");
  });
}

export const input = (name) => $(`[name=${name}]`, app);
