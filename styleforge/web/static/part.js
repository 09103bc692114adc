// The dialog for choosing a part of a style's picture. A box is [left, top, right, bottom], as shares.

import { $ } from "./dom.js";

const WHOLE = [0, 0, 1, 1];
const LEAST = 0.04; // A part spans at least this share of each side.
const STEP = 0.03;

const dialog = $("#part"), canvas = $(".canvas", dialog), image = $("img", canvas);
let box = WHOLE, anchor = null;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Returns the box that the visitor chose, or null. */
export function choosePart(url, first = WHOLE) {
  image.src = url;
  show(first);
  dialog.showModal();
  return new Promise((resolve) => {
    const choose = (chosen) => {
      resolve(chosen);
      dialog.close();
    };
    $(".use", dialog).onclick = () => choose(box);
    $(".whole", dialog).onclick = () => choose(WHOLE);
    dialog.onclose = () => resolve(null);
  });
}

function show([left, top, right, bottom]) {
  [left, top] = [left, top].map((each) => clamp(each, 0, 1 - LEAST));
  [right, bottom] = [clamp(right, left + LEAST, 1), clamp(bottom, top + LEAST, 1)];
  box = [left, top, right, bottom];
  $(".part", canvas).style.inset = [top, 1 - right, 1 - bottom, left].map((each) => `${100 * each}%`).join(" ");
}

function at({ clientX, clientY }) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

image.onload = () => dialog.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
canvas.onlostpointercapture = () => (anchor = null);

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  anchor = at(event);
};

canvas.onpointermove = (event) => {
  if (!anchor) return;
  const [[startX, startY], [x, y]] = [anchor, at(event)];
  show([Math.min(startX, x), Math.min(startY, y), Math.max(startX, x), Math.max(startY, y)]);
};

canvas.onkeydown = (event) => {
  const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!way) return;
  event.preventDefault();
  const [left, top, right, bottom] = box;
  const [x, y] = way.map((sign) => sign * STEP);
  if (event.shiftKey) return show([left, top, right + x, bottom + y]);
  const [across, down] = [clamp(x, -left, 1 - right), clamp(y, -top, 1 - bottom)];
  show([left + across, top + down, right + across, bottom + down]);
};
