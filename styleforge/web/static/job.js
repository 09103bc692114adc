// A result that takes a long job. The browser keeps the job's token and its result, so both outlast
// a lost connection and a reload.

import { $, $$, bringIntoView, element, pause } from "./dom.js";
import { Result } from "./result.js";
import { isServed, read } from "./server.js";
import { randomId, save, state } from "./storage.js";

const POLL_MS = 300;
const EXPIRED = `<p class="warning">The server has deleted this result’s file, as it does after a while. Start again to get a
  new one.</p>`;

export const jobs = [];

export class Job extends Result {
  #uploading = null;

  /** `options.more` returns what the server needs besides the inputs, and `options.done` takes a result. */
  constructor(panel, action, form, options = {}) {
    super(panel, action, form);
    this.options = options;
    this.kept = state.results[panel.id] ??= {};
    this.made = this.kept.made;
    $(".start", panel).onclick = () => {
      this.start();
      bringIntoView($(".report", panel));
    };
    $(".cancel", panel).onclick = () => this.cancel();
    for (const picture of $$("[data-picture]", panel)) picture.addEventListener("error", () => this.#check());
    jobs.push(this);
  }

  get withdraws() {
    return false;
  }

  follow() {}

  resume() {
    if (this.kept.job) this.#watch(this.kept.job);
    else this.#check();
  }

  async start() {
    if (this.kept.job) return;
    const { inputs } = this, refusal = this.options.refusal?.();
    this.failure = refusal ? { inputs, text: refusal } : null;
    if (refusal) return this.render();
    this.kept.job = { token: randomId(), inputs };
    save();
    await this.#watch(this.kept.job);
  }

  async cancel() {
    const { job } = this.kept;
    if (!job) return;
    job.isCancelled = true;
    save();
    this.#uploading?.abort();
    this.render();
    if (job.isStarted) await read(`page/jobs/${job.token}`, "DELETE");
  }

  expired() {
    const { pictures, downloads, status, ...rest } = this.made;
    this.#keep({ ...rest, status: status + (downloads ? EXPIRED : "") });
    this.render();
  }

  render() {
    super.render();
    const { job } = this.kept, [start, cancel] = $$(".start, .cancel", this.panel);
    Object.assign(cancel, { disabled: !job || job.isCancelled, textContent: job?.isCancelled ? "Stopping…" : "Cancel" });
    start.ariaDisabled = String(Boolean(job)); // A button that is disabled would drop the focus.
    this.panel.classList.toggle("outdated", Boolean(job) && job.inputs !== this.inputs);
    $(`#${this.panel.closest("[role=tabpanel]").getAttribute("aria-labelledby")}`).classList.toggle("marked", jobs.some(
      (each) => each.kept.job && each.action === this.action,
    ));
  }

  #keep(made) {
    this.made = this.kept.made = made;
    save();
  }

  async #check() {
    const { made } = this, [url] = [...Object.values(made?.downloads ?? {}), ...(made?.pictures ?? [])];
    if (url && !(await isServed(url)) && made === this.made) this.expired();
  }

  #show(progress) {
    this.progress = progress;
    this.render();
  }

  async #watch(job) {
    try {
      this.#show(note(job.isStarted ? "Finding the job again." : "Starting."));
      if (!job.isStarted) await this.#send(job);
      let reply = { stopped: "Stopped." };
      while (job.isStarted && (reply = await read(`page/jobs/${job.token}`, job.isCancelled ? "DELETE" : "GET")).running) {
        this.#show(reply);
        await pause(POLL_MS);
      }
      if (reply.error) throw Object.assign(new Error(reply.error), { reply });
      const hasWhole = this.made?.inputs === job.inputs && this.made.downloads && !this.made.stopped;
      if (reply.stopped && (hasWhole || !reply.downloads)) {
        this.failure = job.isSuperseded ? null : { inputs: this.inputs, text: reply.stopped, kind: "note" };
      } else {
        const { style, ...result } = reply;
        await this.options.done?.(reply, job);
        this.#keep({ inputs: job.inputs, ...result });
      }
    } catch (error) {
      this.fail(this.inputs, error); // The inputs may have moved on, and it must still be seen.
    }
    delete this.kept.job;
    save();
    this.#show(null);
    this.ended(job);
  }

  /** Uploads the job's files and starts it, unless it is cancelled first. */
  async #send(job) {
    if (job.isCancelled) return;
    const { signal } = (this.#uploading = new AbortController());
    job.more ??= await this.options.more?.();
    try {
      await this.send(job.inputs, { ...job.more, token: job.token }, { signal, onProgress: (text) => this.#show(note(text)) });
      job.isStarted = true;
      save();
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  ended() {}
}

/** A job that starts by itself whenever it is in view with inputs that it has not yet been given. */
export class FollowingJob extends Job {
  #tried = null;

  get withdraws() {
    return true;
  }

  follow() {
    const { inputs, kept: { job } } = this;
    if (job && job.inputs !== inputs) {
      job.isSuperseded = true;
      this.cancel();
    } else if (this.made?.inputs !== inputs && this.#tried !== inputs) {
      this.start();
    }
  }

  ended(job) {
    this.#tried = job.isSuperseded ? null : job.inputs;
    if (this.isInView) this.follow();
  }

  expired() {
    const isWanted = this.isInView && this.made.inputs === this.inputs;
    this.made = this.kept.made = this.#tried = undefined;
    return isWanted ? this.start() : this.render();
  }
}

const note = (textContent) => ({ status: element("p", { className: "note", textContent }).outerHTML });
