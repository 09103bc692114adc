// The Mask panel: a pad for brushing over the photo, or a mask from a file.

import { $, attempt, element, onFiles, say } from "./dom.js";
import { discard, fromBase64, keep, previewOf, refer } from "./files.js";
import { ask } from "./server.js";
import { changed, onChange, settings } from "./settings.js";
import { state } from "./storage.js";

const SIDE = 1024; // The drawing's side. The server stretches it and softens its edge.
const INK = "#ea580c";

const canvas = Object.assign($("#pad canvas"), { width: SIDE, height: SIDE });
const pen = canvas.getContext("2d", { willReadFrequently: true });
let last = null;

/** Returns a form with the mask and its controls added. */
export function masked(form) {
  if (!state.mask) return form;
  const { invert_mask, feather } = settings($("#mask-panel"));
  return { ...form, mask: state.mask, controls: { ...form.controls, invert_mask: Boolean(invert_mask), feather } };
}

function use(mask, preview) {
  discard(state.mask);
  state.mask = mask;
  if (mask) keep(mask, preview);
  say($("#mask-message"));
}

/** Puts another mask on the pad, or none, and leaves the present one to the caller. */
export async function showMask(mask) {
  state.mask = mask;
  pen.reset();
  $("#erase").ariaPressed = "false";
  say($("#mask-message"));
  const preview = mask && (await previewOf(mask));
  if (preview && state.mask === mask) await draw(preview);
}

/** Draws the picture's alpha channel in ink. */
async function draw(url) {
  const image = element("img", { src: url });
  await image.decode();
  pen.reset();
  pen.drawImage(image, 0, 0, SIDE, SIDE);
  tint(pen, INK);
}

function tint(context, colour) {
  Object.assign(context, { globalCompositeOperation: "source-in", fillStyle: colour });
  context.fillRect(0, 0, SIDE, SIDE);
}

/** The brush's diameter on the screen. */
const brush = () => (Math.max(canvas.clientWidth, canvas.clientHeight) * $("#brush").value) / 100;

function stroke(event) {
  const box = canvas.getBoundingClientRect();
  pen.setTransform(SIDE / box.width, 0, 0, SIDE / box.height, 0, 0); // The canvas is stretched.
  pen.globalCompositeOperation = $("#erase").ariaPressed === "true" ? "destination-out" : "source-over";
  Object.assign(pen, { lineWidth: brush(), lineCap: "round", strokeStyle: INK });
  pen.beginPath();
  pen.moveTo(last.clientX - box.left - 0.01, last.clientY - box.top); // The offset makes a click draw a dot.
  pen.lineTo(event.clientX - box.left, event.clientY - box.top);
  pen.stroke();
  last = event;
}

canvas.onpointerenter = () => {
  const r = Math.min(63, Math.round(brush() / 2)); // Browsers limit a cursor to 128 pixels.
  const ring = (colour, width) => `<circle cx="${r + 1}" cy="${r + 1}" r="${r}" fill="none" stroke="${colour}" stroke-width="${width}"/>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${2 * r + 2}" height="${2 * r + 2}">${ring("black", 2)}${ring("white", 1)}</svg>`;
  canvas.style.cursor = `url('data:image/svg+xml,${svg}') ${r + 1} ${r + 1}, crosshair`;
};

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  stroke((last = event));
};
canvas.onpointermove = (event) => last && stroke(event);

// The file is white, since the server reads a mask that is wholly opaque by its brightness.
canvas.onlostpointercapture = () => {
  last = null;
  const copy = element("canvas", { width: SIDE, height: SIDE }).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  tint(copy, "#fff");
  const url = copy.canvas.toDataURL(), hasInk = pen.getImageData(0, 0, SIDE, SIDE).data.some(Boolean);
  use(hasInk ? refer(fromBase64(url.split(",")[1]), "mask.png") : undefined, url);
  changed();
};

$("#erase").onclick = ({ target }) => (target.ariaPressed = String(target.ariaPressed !== "true"));
$("#clear").onclick = () => {
  discard(state.mask);
  showMask();
  changed();
};
$("#pad img").onload = ({ target }) => $("#pad").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);

onChange(() => $("#mask-tab").classList.toggle("marked", Boolean(state.mask)));

const picker = $("#mask-file + input");
$("#mask-file").onclick = () => picker.click();
onFiles(picker, $("#pad"), ([file]) => attempt($("#mask-message"), `Opening ${file.name}…`, async () => {
  const mask = refer(file), { pictures: [preview] } = await ask("mask", { file: mask });
  await draw(preview);
  use(mask, preview);
  changed();
}));
