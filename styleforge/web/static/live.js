// The Live tab's camera. One frame is in flight at a time; frames that come meanwhile are dropped.

import { closeCamera, openCamera, snapshot } from "./camera.js";
import { $, $$, element, pause, say } from "./dom.js";
import { ask } from "./server.js";

const WINDOW_MS = 2000; // The frame rate is averaged over this window.
const READOUT_MS = 250;
const RETRY_MS = 1000;

export class Live {
  #camera = null;
  /** The inputs that the frames should be painted with. */
  #inputs = null;

  constructor(panel, form) {
    Object.assign(this, { panel, form, canvas: $("canvas", panel), message: $(".message", panel) });
    $("#live-start").onclick = () => this.#start();
    $("#live-stop").onclick = () => this.#stop();
  }

  get isInView() {
    return this.panel.checkVisibility();
  }

  follow() {
    const inputs = JSON.stringify(this.form());
    if (inputs !== this.#inputs) say(this.message);
    this.#inputs = inputs;
  }

  /** The camera goes off when its tab is left. */
  render() {
    if (!this.isInView) this.#stop();
  }

  async #start() {
    if (this.#camera) return;
    const camera = (this.#camera = element("video", { muted: true, playsInline: true }));
    say(this.message);
    this.#showButtons();
    readout("", "", "Waiting for the camera.");
    try {
      await openCamera(camera, { width: 1280, height: 720 });
      await this.#paintFrames(camera);
    } catch (error) {
      if (this.#camera !== camera) return;
      this.#stop();
      say(this.message, error.message);
    } finally {
      closeCamera(camera);
    }
  }

  #stop() {
    if (!this.#camera) return;
    closeCamera(this.#camera);
    this.#camera = null;
    this.canvas.hidden = true;
    this.#showButtons();
    readout("", "", "");
  }

  #showButtons() {
    $("#live-start").ariaDisabled = String(Boolean(this.#camera));
    $("#live-stop").disabled = !this.#camera;
  }

  async #paintFrames(camera) {
    let feed = null, arrivals = [], sent = null, told = -Infinity;
    while (this.#camera === camera) {
      if (!camera.srcObject.active) throw new Error("The camera was disconnected.");
      const inputs = this.#inputs, taken = camera.getVideoPlaybackQuality().totalVideoFrames || camera.currentTime;
      if (feed?.inputs !== inputs) {
        readout("", "", "Getting ready.");
        feed = { inputs, ...(await ask("live", JSON.parse(inputs))).feed };
        [arrivals, told] = [[performance.now()], -Infinity];
      } else if (taken === sent || document.hidden) {
        await pause(4);
      } else {
        sent = taken;
        const painted = await paint(feed.token, await snapshot(camera, feed.side));
        if (this.#camera !== camera) return;
        if (!painted) { // The connection is lost or the feed has expired, and `ask` mends both.
          feed = null;
          await pause(RETRY_MS);
          continue;
        }
        const { picture, headers } = painted, { width, height } = picture, now = performance.now();
        Object.assign(this.canvas, { width, height, hidden: false }).getContext("2d").drawImage(picture, 0, 0);
        picture.close();
        arrivals.push(now);
        while (arrivals.length > 2 && now - arrivals[0] > WINDOW_MS) arrivals.shift();
        if (now - told < READOUT_MS) continue;
        told = now;
        const rate = (1000 * (arrivals.length - 1)) / (now - arrivals[0]), ms = Number(headers.get("X-Painted-Ms"));
        readout(
          `${rate.toFixed(1)} fps`,
          headers.get("X-Painted-By"),
          `Painting a frame of ${width}×${height} takes ${ms.toFixed(ms < 100 ? 1 : 0)} ms. The rate is of frames ` +
            `shown, and cannot pass the camera’s. ${feed.warning ?? ""}`,
        );
      }
    }
  }
}

/** Returns null if the frame is worth sending again, and throws if it was refused. */
async function paint(token, body) {
  const answer = await fetch(`live/${token}`, { method: "POST", body }).catch(() => null);
  if (!answer || [404, 502, 504].includes(answer.status)) return null;
  if (!answer.ok) throw new Error(await answer.text());
  const blob = await answer.blob().catch(() => null);
  return blob && { picture: await createImageBitmap(blob), headers: answer.headers };
}

function readout(...texts) {
  $$("#live-readout :is(strong, p)").forEach((line, index) => line.replaceChildren(texts[index]));
}
