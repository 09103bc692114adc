// <style-picture> is the picture behind a visitor's style. It has a button and a dialog for choosing
// a part of it, and fires "chosen" once `choice` holds that part.

const WHOLE = [0, 0, 1, 1];
const LEAST = 0.04; // A part spans at least this share of each side.
const STEP = 0.03;

const TEMPLATE = `
<style>
  :host { display: block; color: var(--body-text-color); }
  button { padding: 8px 14px; border: 0; border-radius: 8px; background: var(--button-secondary-background-fill); color: inherit; font: inherit; font-size: 14px; cursor: pointer; }
  :focus-visible { outline: 2px solid var(--body-text-color); outline-offset: 2px; }
  #use { background: var(--primary-700); color: #fff; }
  dialog { padding: 14px; border: 1px solid var(--border-color-primary); border-radius: 10px; background: var(--block-background-fill); color: inherit; text-align: center; }
  dialog::backdrop { background: #000a; }
  p { margin: 0 0 10px; font-size: 14px; }
  .stage { position: relative; display: inline-block; overflow: hidden; cursor: crosshair; touch-action: none; user-select: none; }
  img { display: block; width: min(80vw, 720px, 65vh * var(--aspect, 1)); pointer-events: none; }
  .part { position: absolute; box-shadow: inset 0 0 0 2px #fff, 0 0 0 100vmax #0009; }
  .tools { display: flex; flex-wrap: wrap; gap: 8px; justify-content: center; margin-top: 10px; }
</style>
<dialog aria-label="Choose a part of the picture">
  <p>Drag over the part whose colours and strokes you mean.</p>
  <div class="stage" tabindex="0" role="application" aria-label="The part. Arrow keys move it, and with Shift resize it.">
    <img alt=""><div class="part"></div>
  </div>
  <div class="tools">
    <button id="use">Use this part</button><button id="whole">Use all of it</button><button id="cancel">Cancel</button>
  </div>
</dialog>`;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

customElements.define("style-picture", class extends HTMLElement {
  #box = WHOLE;
  #anchor = null;

  constructor() {
    super();
    this.attachShadow({ mode: "open" }).innerHTML = TEMPLATE;
    const stage = this.#find(".stage");
    stage.onpointerdown = (event) => {
      stage.setPointerCapture(event.pointerId);
      this.#anchor = this.#at(event);
    };
    stage.onpointermove = (event) => this.#anchor && this.#drag(this.#at(event));
    stage.onlostpointercapture = () => (this.#anchor = null);
    stage.onkeydown = (event) => this.#nudge(event);
    this.#find("img").onload = ({ target }) => this.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
    this.#find("#use").onclick = () => this.#choose(this.#box);
    this.#find("#whole").onclick = () => this.#choose(WHOLE);
    this.#find("#cancel").onclick = () => this.#find("dialog").close();
  }

  open() {
    this.#find("img").src = this.getAttribute("whole");
    this.#show(JSON.parse(this.getAttribute("box")));
    this.#find("dialog").showModal();
  }

  #find(selector) {
    return this.shadowRoot.querySelector(selector);
  }

  #at({ clientX, clientY }) {
    const { left, top, width, height } = this.#find(".stage").getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  }

  #drag([x, y]) {
    const [startX, startY] = this.#anchor;
    this.#show([Math.min(startX, x), Math.min(startY, y), Math.max(startX, x), Math.max(startY, y)]);
  }

  #nudge(event) {
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!way) return;
    event.preventDefault();
    const [left, top, right, bottom] = this.#box;
    const [x, y] = way.map((sign) => sign * STEP);
    if (event.shiftKey) return this.#show([left, top, right + x, bottom + y]);
    const [across, down] = [clamp(x, -left, 1 - right), clamp(y, -top, 1 - bottom)];
    this.#show([left + across, top + down, right + across, bottom + down]);
  }

  #show([left, top, right, bottom]) {
    [left, top] = [left, top].map((each) => clamp(each, 0, 1 - LEAST));
    [right, bottom] = [clamp(right, left + LEAST, 1), clamp(bottom, top + LEAST, 1)];
    this.#box = [left, top, right, bottom];
    this.#find(".part").style.inset = [top, 1 - right, 1 - bottom, left].map((each) => `${100 * each}%`).join(" ");
  }

  #choose(box) {
    this.choice = { name: this.getAttribute("name"), box };
    this.#find("dialog").close();
    this.dispatchEvent(new Event("chosen", { bubbles: true }));
  }
});
