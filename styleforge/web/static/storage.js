// What the browser keeps for the visitor. docs/web.md describes the format.

import { $, say } from "./dom.js";

const STATE = "styleforge/page/1";
const TABLES = ["files", "styles"];

/** Returns 128 random bits as text. `crypto.randomUUID` is missing on plain HTTP. */
export const randomId = () =>
  [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** Runs `work`. If the browser refuses it, the page says so and goes on from its memory. */
export async function stored(what, work) {
  try {
    return await work();
  } catch {
    say($("#storage"), `This browser could not keep ${what}: its storage is full or blocked. That will be gone after a reload.`);
  }
}

// Each open page has its own state, and a new page starts from the one that was saved last.
const read = () => JSON.parse(sessionStorage.getItem(STATE) ?? localStorage.getItem(STATE));
export const state = { visitor: randomId(), uploads: {}, results: {}, ...(await stored("your settings", read)) };

await stored("your settings", () => sessionStorage.setItem(STATE, JSON.stringify(state)));

let isForgotten = false;

export function save() {
  if (isForgotten) return;
  stored("your settings", () => [sessionStorage, localStorage].forEach((each) => each.setItem(STATE, JSON.stringify(state))));
}

const settled = (request, event) =>
  new Promise((resolve, reject) => {
    request[event] = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

const database = await stored("your files", () => {
  const opening = indexedDB.open("styleforge", 1);
  opening.onupgradeneeded = () => TABLES.forEach((name) => opening.result.createObjectStore(name, { keyPath: "id" }));
  return settled(opening, "onsuccess");
});

/** Calls a method of an IndexedDB table, and returns its result once that is on the disk. */
export const table = (name, method, argument, what = `your ${name}`) =>
  stored(what, async () => {
    const transaction = database.transaction(name, method.startsWith("get") ? "readonly" : "readwrite");
    const request = transaction.objectStore(name)[method](argument);
    await settled(transaction, "oncomplete");
    return request.result;
  });

export async function forgetAll() {
  isForgotten = true;
  await Promise.all(TABLES.map((name) => table(name, "clear")));
  await stored("your settings", () => {
    for (const each of [sessionStorage, localStorage]) {
      for (const key of Object.keys(each)) if (key.startsWith("styleforge/")) each.removeItem(key);
    }
  });
}
