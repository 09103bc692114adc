// The visitor's own styles: adding one, keeping it in the browser, changing it and removing it.

import { $, $$, attempt, onFiles, saveAs, say } from "./dom.js";
import { bytesOf, discard, fromBase64, refer } from "./files.js";
import { chosenStyle, list } from "./gallery.js";
import { choosePart } from "./part.js";
import { ask, fetchBlob, read } from "./server.js";
import { changed, onChange } from "./settings.js";
import { randomId, stored, table } from "./storage.js";

const RELEASED_PREFIX = "styleforge/style/";

/** The records by id. One that the browser refused to keep is only here. */
const records = new Map();
const messages = $$("#style-message, #learn-message");
let servers = [], lastChosen = null;

/** Returns the visitor's styles as the gallery shows them, newest first. */
export const ownStyles = () =>
  [...records.values()].sort((a, b) => b.order.localeCompare(a.order)).map((record) => ({
    ...record,
    artist: record.isRefined ? "Yours, refined" : "Yours",
    reference: refer(record.blob, record.file_name, record.version),
    source: record.picture && refer(record.picture.blob, record.picture.name, record.picture.id),
  }));

/** It reads the table again, since another open page may have added a style. */
export async function takenNames(except) {
  for (const record of (await table("styles", "getAll")) ?? []) records.set(record.id, record);
  return [...records.values()].filter(({ id }) => id !== except).map(({ name }) => name);
}

/** Keeps a style that the server has made, and says whether the browser took it. */
export async function adopt({ url, ...card }, more) {
  const order = String(Date.now() * 1e6).padStart(20, "0");
  const record = { id: randomId(), order, ...card, ...more, blob: await fetchBlob(url), version: randomId() };
  records.set(record.id, record);
  const isKept = await table("styles", "put", record, `the style “${record.name}”, so download it`);
  return { id: record.id, isKept };
}

export function show(chosen) {
  list(ownStyles(), servers, chosen);
  changed();
}

/** The form may name the part of a picture, and `more` the record that the style replaces. */
async function make(file, form = {}, more = {}) {
  const { style, renamed } = await ask("style", { file, ...form, taken: await takenNames(more.id) });
  const picture = style.whole && { id: file.file, name: file.name, blob: await bytesOf(file) };
  return { renamed, ...(await adopt(style, { picture, box: form.box, ...more })) };
}

/** The message stands by the gallery and in Your own style, since either may be out of sight. */
function report(doing, work) {
  const done = work();
  for (const message of messages) attempt(message, doing, () => done);
}

export function add([file]) {
  report(`Making a style of ${file.name}…`, async () => {
    const before = chosenStyle().id, { id, renamed } = await make(refer(file));
    show(chosenStyle().id === before ? id : undefined); // A choice that was made meanwhile stands.
    return renamed;
  });
}

/** Moves the styles of the first release, base64 files in localStorage, into the table. */
async function migrate() {
  const keys = await stored("your styles", () => Object.keys(localStorage).filter((key) => key.startsWith(RELEASED_PREFIX)));
  if (!keys?.length) return;
  await attempt($("#style-message"), "Opening your styles…", async () => {
    const errors = [];
    for (const key of keys.sort()) await migrateOne(key).catch((error) => errors.push(error.message));
    if (errors.length) throw new Error(`${errors.length} of the styles that this browser keeps could not be opened. ${errors[0]}`);
  });
}

async function migrateOne(key) {
  const blob = fromBase64(localStorage.getItem(key));
  const order = key.slice(RELEASED_PREFIX.length);
  const { isKept } = await make(refer(blob, "style.safetensors"), {}, { id: key, order });
  if (isKept) localStorage.removeItem(key);
}

export async function loadStyles() {
  servers = (await read("page/styles")).map((card) => ({ ...card, id: card.name }));
  await takenNames();
  await migrate();
  list(ownStyles(), servers);
}

onFiles($("#new-style"), $("#your-picture"), add);
$("#your-picture").onclick = $("#add-style").onclick = () => $("#new-style").click();

onChange(() => {
  const { id, reference, source, isRefined } = chosenStyle();
  for (const message of messages) if (id !== (lastChosen ?? id) && message.dataset.kind !== "busy") say(message);
  lastChosen = id;
  $("#own-style").hidden = !reference;
  $("#choose-part").hidden = $("#refine").hidden = !source || isRefined;
});

$("#choose-part").onclick = async () => {
  const { id, order, name, source, whole, box: before, reference } = chosenStyle();
  const box = await choosePart(whole, before);
  if (!box) return;
  report("Making the style of that part…", async () => {
    await make(source, { box, name }, { id, order });
    discard(reference);
    show();
  });
};

$("#save-style").onclick = () => saveAs(URL.createObjectURL(chosenStyle().blob), chosenStyle().file_name);

$("#remove-style").onclick = async () => {
  const { id, name, reference } = chosenStyle();
  if (!confirm(`Remove ${name} for good?`)) return;
  await table("styles", "delete", id);
  records.delete(id);
  discard(reference);
  show();
  $("#styles :checked").focus();
};
