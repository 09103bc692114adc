// A tab's result. It carries the inputs that made it, and is marked as old as soon as they differ.

import { $, $$, element, saveAs, say } from "./dom.js";
import { ask, isServed } from "./server.js";
import { apply, changed, settings } from "./settings.js";

export class Result {
  /** The last reply that had a result, and its `inputs`. */
  made = null;
  /** The last error, and its `inputs`. It is shown for as long as those hold. */
  failure = null;
  /** The progress of the work under way, as a reply. */
  progress = null;
  #html = new Map();

  /** `form` returns the inputs as the server's `action` takes them. */
  constructor(panel, action, form) {
    Object.assign(this, { panel, action, form });
    this.firstDetails = $(".details", panel)?.innerHTML;
    $(".use-cpu", panel)?.addEventListener("click", () => {
      apply({ on_cpu: true });
      changed();
      this.start?.();
    });
    for (const button of $$("[data-download]", panel)) button.onclick = () => this.download(button.dataset.download);
  }

  get inputs() {
    return JSON.stringify({ ...this.form(), on_cpu: settings().on_cpu });
  }

  get isInView() {
    return this.panel.checkVisibility();
  }

  /** Whether its old result is no longer offered. One that took minutes is only marked. */
  get withdraws() {
    return true;
  }

  send(inputs, more, options) {
    return ask(this.action, { ...JSON.parse(inputs), ...more }, options);
  }

  fail(inputs, error) {
    this.failure = { inputs, text: error.message, isNoGpu: error.reply?.no_gpu };
  }

  render() {
    const { panel, made, inputs } = this, failure = this.failure?.inputs === inputs ? this.failure : null;
    const isOld = Boolean(made) && made.inputs !== inputs, isWithdrawn = isOld && this.withdraws;
    panel.classList.toggle("old", isOld && !isWithdrawn);
    panel.classList.toggle("withdrawn", isWithdrawn);
    panel.classList.toggle("busy", Boolean(this.progress));
    say($(".message.outcome", panel), failure?.text, failure?.kind);
    for (const offer of $$(".use-cpu", panel)) offer.hidden = !failure?.isNoGpu;
    this.#write(".status", made?.status);
    this.#write(".progress", this.progress?.status);
    this.#write(".details", this.progress?.details ?? made?.details ?? this.firstDetails);
    const pictures = this.progress?.pictures ?? made?.pictures ?? [];
    $$("[data-picture]", panel).forEach((picture, index) => {
      picture.hidden = !pictures[index];
      if (pictures[index] && picture.getAttribute("src") !== pictures[index]) picture.src = pictures[index];
    });
    for (const button of $$("[data-download]", panel)) {
      button.disabled = isWithdrawn || !made?.downloads?.[button.dataset.download];
    }
  }

  /** The server has escaped whatever the HTML holds of a visitor's text. */
  #write(selector, html = "") {
    const part = $(selector, this.panel);
    if (part && this.#html.get(selector) !== html) part.innerHTML = html;
    this.#html.set(selector, html);
  }

  async download(format) {
    const { inputs, downloads } = this.made;
    if (await isServed(downloads[format])) return saveAs(downloads[format]);
    await this.expired();
    if (this.made?.inputs === inputs && this.made.downloads && this.made.downloads !== downloads) saveAs(this.made.downloads[format]);
  }
}

/** A result that follows its inputs while it is in view. One request is under way at a time. */
export class Painting extends Result {
  #painting = null;
  #next = null;

  constructor(panel, action, form) {
    super(panel, action, form);
    $(".start", panel).onclick = () => this.paint({ afresh: true });
  }

  /** A picture that was painted in advance has no files, and gives way to any choice. */
  follow(isChoice) {
    if (this.progress || this.made?.inputs !== this.inputs || (isChoice && !this.made.downloads)) this.paint();
  }

  expired() {
    return this.paint({ afresh: false });
  }

  /** Without `options` it does nothing if the result is up to date by its turn. */
  paint(options) {
    this.#next = { ...this.#next, ...options };
    if (!this.progress) this.#painting = this.#work();
    return this.#painting;
  }

  async #work() {
    while (this.#next) {
      const { inputs } = this, options = this.#next;
      this.#next = null;
      const isCurrent = this.made?.inputs === inputs && this.made.downloads;
      if (!this.isInView || (isCurrent && !("afresh" in options))) continue;
      [this.progress, this.failure] = [{}, null];
      this.render();
      try {
        const reply = await this.send(inputs, options);
        await Promise.allSettled(reply.pictures.map(decode)); // The picture and its time appear together.
        this.made = { inputs, ...reply };
      } catch (error) {
        this.fail(inputs, error);
      }
      this.progress = null;
      this.render();
    }
  }
}

const decode = (src) => element("img", { src }).decode();
