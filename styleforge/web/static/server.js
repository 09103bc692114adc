// Talks to the server. A request outlasts a lost connection, a restart and the expiry of its files.

import { $, config, pause, say } from "./dom.js";
import { bytesOf, checkSize, referencesIn } from "./files.js";
import { save, state } from "./storage.js";

const RETRY_MS = 1000;
const UNREACHABLE = [0, 408, 429, 502, 503, 504];

class Unreachable extends Error {}

/** Calls `send` with the number of earlier attempts, until the server has answered. */
async function persist(send) {
  for (let attempts = 0; ; attempts++) {
    try {
      const answer = await send(attempts);
      say($("#connection"));
      return answer;
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      say($("#connection"), "There is no connection to the server. The page keeps trying, and loses nothing.");
      await pause(RETRY_MS);
    }
  }
}

/** Only XMLHttpRequest reports an upload's progress. A `timeout` of 0 is none. */
function request(method, url, { body, responseType = "", timeout = 0, onprogress, signal } = {}) {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const sent = Object.assign(new XMLHttpRequest(), { responseType, timeout });
    sent.open(method, url);
    if (typeof body === "string") sent.setRequestHeader("Content-Type", "application/json");
    if (onprogress) sent.upload.onprogress = onprogress;
    sent.onloadend = () => (UNREACHABLE.includes(sent.status) ? reject(new Unreachable()) : resolve(sent));
    signal?.addEventListener("abort", () => {
      reject(signal.reason);
      sent.abort();
    });
    sent.send(body);
  });
}

const isJson = (answer) => answer.getResponseHeader("Content-Type") === "application/json";

function parsed(answer) {
  if (isJson(answer)) return JSON.parse(answer.response);
  throw new Error(`The server refused the request (${answer.status}): ${answer.response.slice(0, 200)}`);
}

/** An answer that is not `isOurs` is a proxy's, and says nothing about a job or a file. */
const inquire = (method, url, isOurs) => persist(async () => {
  const answer = await request(method, url, { timeout: 15_000 });
  if (!isOurs(answer)) throw new Unreachable();
  return answer;
});

export const read = (url, method = "GET") => inquire(method, url, isJson).then(parsed);

export const isServed = async (url) =>
  (await inquire("HEAD", url, ({ status }) => [200, 403, 404].includes(status))).status === 200;

export async function fetchBlob(url) {
  const answer = await persist(() => request("GET", url, { responseType: "blob" }));
  if (answer.status !== 200) throw new Error("The server has already deleted the result; make it again.");
  return answer.response;
}

async function upload(reference, { onProgress, signal }) {
  const blob = await bytesOf(reference), body = new FormData();
  checkSize(blob, reference.name);
  // A file that cannot be read would fail just as a lost connection does.
  await blob.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${reference.name} can no longer be read; add it again.`);
  });
  body.append("files", blob, reference.name.replace(/^\./, "file.")); // Its result would be a hidden file.
  const onprogress = ({ loaded, total }) => onProgress?.(`Uploading ${reference.name}: ${Math.round((100 * loaded) / total)}%.`);
  const answer = await persist(() => request("POST", "gradio_api/upload", { body, onprogress, signal }));
  if (answer.status !== 200) throw new Error(`The server refused ${reference.name} (${answer.status}).`);
  [state.uploads[reference.file]] = parsed(answer);
  save();
}

// On ZeroGPU only Gradio's own client can say whose quota to charge, so page.py has an event that
// relays a request. It carries one at a time.
let triggerRelay, relayed = Promise.resolve();
export const useRelay = (trigger) => (triggerRelay = trigger);

function relay(action, body) {
  const send = () => new Promise((resolve, reject) => {
    window.styleforgeRelay = { request: [action, body], resolve, reject: () => reject(new Unreachable()) };
    triggerRelay();
  });
  return (relayed = relayed.then(send, send));
}

const post = (action, body) => request("POST", `page/actions/${action}`, { body }).then(parsed);

/**
 * Sends a form with its files, and returns the reply. A refusal is thrown, with the reply on it.
 * `options.onProgress` hears of the uploads, and `options.signal` ends them.
 */
export async function ask(action, form, options = {}) {
  const send = config.relayed.includes(action) ? relay : post;
  const references = referencesIn(form);
  const asUpload = (_, value) => (references.includes(value) ? { path: state.uploads[value.file] } : value);
  for (let round = 0; round < 3; round++) {
    for (const each of references) if (!state.uploads[each.file]) await upload(each, options);
    options.signal?.throwIfAborted();
    const reply = await persist((attempts) => {
      // If only the answer was lost, the server has the network's output already.
      const whole = { ...form, visitor: state.visitor, afresh: form.afresh && !attempts };
      return send(action, JSON.stringify(whole, asUpload));
    });
    if (reply.error) throw Object.assign(new Error(reply.error), { reply });
    if (!reply.missing) return reply;
    for (const { file } of references) if (reply.missing.includes(state.uploads[file])) delete state.uploads[file];
  }
  throw new Error("The server deletes the files faster than they arrive; try fewer or smaller ones.");
}
