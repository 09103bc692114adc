// The visitor's files. A form names one by a reference, { file: its id, name }, and the browser
// keeps its bytes, so that it can upload them again whenever the server has lost them.

import { config } from "./dom.js";
import { randomId, state, stored, table } from "./storage.js";

const ORPHAN_MS = 24 * 3600 * 1000;
const SHARED = "styleforge/shared/";

const blobs = new Map(), previews = new Map();

// The files that this page starts with may be another open page's too, so neither deletes them.
await stored("your files", () => referencesIn(state).forEach(({ file }) => localStorage.setItem(SHARED + file, "yes")));

const isInJob = (id) => Object.values(state.results).some(({ job }) => job?.inputs.includes(id));

export const fromBase64 = (text) => new Blob([Uint8Array.from(atob(text), (character) => character.charCodeAt(0))]);

export function checkSize({ size }, name) {
  if (size > config.uploadMb * 2 ** 20) throw new Error(`${name} is over this server’s limit of ${config.uploadMb} MB.`);
}

/** Returns a reference that lasts until the page is left. */
export function refer(blob, name = blob.name, file = randomId()) {
  blobs.set(file, blob);
  return { file, name };
}

/** Keeps a file for later visits, with a picture of it if there is one. */
export function keep({ file, name }, preview) {
  previews.set(file, preview);
  return table("files", "put", { id: file, blob: blobs.get(file), preview, time: Date.now() }, name);
}

/** A file that is shared, or that a job may still upload, is left to `deleteOrphans`. */
export function discard(reference) {
  const id = reference?.file;
  if (!id || isInJob(id)) return;
  blobs.delete(id);
  previews.delete(id);
  delete state.uploads[id];
  stored("your files", () => localStorage.getItem(SHARED + id) ?? table("files", "delete", id));
}

export const previewOf = async ({ file }) => previews.get(file) ?? (await table("files", "get", file))?.preview;

/** The kept copy comes first, since a file on the disk may have been moved meanwhile. */
export async function bytesOf({ file, name }) {
  const blob = (await table("files", "get", file))?.blob ?? blobs.get(file);
  if (!blob) throw new Error(`Neither this browser nor the server has ${name} any more; add it again.`);
  return blob;
}

export function referencesIn(value) {
  if (typeof value?.file === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(referencesIn) : [];
}

/** Deletes the files that a page left behind. Another page that is open may use the recent ones. */
export async function deleteOrphans() {
  const used = new Set([...blobs.keys(), ...referencesIn(state).map(({ file }) => file)]);
  const isOrphan = (id) => !used.has(id) && !isInJob(id);
  for (const { id, time } of (await table("files", "getAll")) ?? []) {
    if (!isOrphan(id) || Date.now() - time < ORPHAN_MS) continue;
    await table("files", "delete", id);
    localStorage.removeItem(SHARED + id);
  }
  for (const id of Object.keys(state.uploads)) if (isOrphan(id)) delete state.uploads[id];
}
