// The gallery of styles: its tiles, its keys, and the card that shows the chosen one.

import { $, $$ } from "./dom.js";
import { apply, changed, onChange, settings } from "./settings.js";

const grid = $("#styles"), listeners = [];
let styles = [], shown = null;

export const styleOf = (id) => styles.find((style) => style.id === id);
export const chosenStyle = () => styleOf(settings(grid).style);
export const onList = (listener) => listeners.push(listener);

/** Lists the visitor's styles and then the server's. The choice stays, unless its style has gone. */
export function list(own, servers, chosen = settings(grid).style) {
  styles = [...own, ...servers];
  grid.replaceChildren($("#your-picture"), ...styles.map(tile));
  apply({ style: styleOf(chosen)?.id ?? servers[0].id });
  for (const listener of listeners) listener(styles);
}

function tile({ id, title, artist, thumbnail }) {
  const label = $("#tile").content.firstElementChild.cloneNode(true), radio = $("input", label);
  radio.value = id;
  radio.style.backgroundImage = `url("${thumbnail}")`;
  label.title = title;
  $$("b", label).forEach((line, index) => (line.textContent = [title, artist][index]));
  return label;
}

onChange(() => {
  if (shown === (shown = chosenStyle())) return;
  for (const part of ["title", "artist"]) for (const each of $$(`#style-panel .${part}`)) each.textContent = shown[part];
  $("#painting").hidden = !shown.painting;
  if (shown.painting) for (const each of $$("#painting img, #large-painting img")) each.src = shown.painting;
  reveal();
});

$("#painting").onclick = () => $("#large-painting").showModal();
$("#large-painting").onclick = () => $("#large-painting").close();

// This scrolls the gallery alone. scrollIntoView would move the page too.
function reveal() {
  const label = $("label:has(:checked)", grid);
  if (!label) return;
  const [tile, view] = [label, grid].map((each) => each.getBoundingClientRect());
  const margin = 24; // The neighbours' edges stay in view.
  const beyond = (start, end) =>
    Math.min(tile[start] - view[start] - margin, 0) || Math.max(tile[end] - view[end] + margin, 0);
  grid.scrollBy(beyond("left", "right"), beyond("top", "bottom"));
}
new ResizeObserver(reveal).observe(grid);

// A radio button that is already chosen sends no event, yet a click on it should paint.
grid.addEventListener("click", ({ target }) => target.type === "radio" && target.value === shown?.id && changed());

// The browser's own arrow keys would move through a list, and not through a grid.
grid.addEventListener("keydown", (event) => {
  if (event.target.type !== "radio" || event.altKey || event.metaKey) return;
  const all = $$("input", grid), at = all.indexOf(event.target), layout = getComputedStyle(grid);
  const [across, down] = layout.gridAutoFlow === "column"
    ? [layout.gridTemplateRows.split(" ").length, 1]
    : [1, layout.gridTemplateColumns.split(" ").length];
  const index = {
    ArrowLeft: at - across, ArrowRight: at + across, ArrowUp: at - down, ArrowDown: at + down,
    Home: 0, End: all.length - 1,
  }[event.key];
  if (index === undefined) return;
  event.preventDefault();
  all[index]?.focus();
  all[index]?.click();
});
