// <mask-pad> shows the photo and lets the visitor brush over it. It fires "drawn" after each change.

const SIDE = 1024; // The drawing's side. The server stretches it and softens its edge.
const INK = "#ea580c";

const TEMPLATE = `
<style>
  :host { display: grid; gap: 8px; font-size: 13px; color: var(--body-text-color); }
  :host(.large) { position: fixed; inset: 0; z-index: 1000; padding: 20px; align-content: center; background: var(--body-background-fill); }
  .stage { position: relative; justify-self: center; line-height: 0; }
  img { max-width: 100%; max-height: 250px; border-radius: 8px; }
  :host(.large) img { width: min(100vw - 40px, (100vh - 110px) * var(--aspect)); max-height: none; }
  canvas { position: absolute; inset: 0; width: 100%; height: 100%; opacity: 0.55; touch-action: none; }
  .tools { display: flex; flex-wrap: wrap; gap: 6px; align-items: center; justify-content: center; }
  input { flex: 1 1 50px; min-width: 0; max-width: 160px; accent-color: var(--primary-600); }
  button { padding: 5px 9px; border: 0; border-radius: 8px; background: var(--button-secondary-background-fill); color: inherit; font: inherit; cursor: pointer; }
  button[aria-pressed="true"] { background: var(--primary-700); color: #fff; }
  p { margin: 0; color: var(--body-text-color-subdued); text-align: center; }
</style>
<p>Brush over a part of the photo.</p>
<div class="stage"><img alt=""><canvas aria-label="Mask"></canvas></div>
<div class="tools">
  <label for="size">Brush</label><input id="size" type="range" min="2" max="30" value="12">
  <button id="erase" aria-pressed="false">Erase</button>
  <button id="clear">Clear</button>
  <button id="large">Enlarge</button>
</div>`;

customElements.define("mask-pad", class extends HTMLElement {
  constructor() {
    super();
    this.attachShadow({ mode: "open" }).innerHTML = TEMPLATE;
    const $ = (this.$ = (selector) => this.shadowRoot.querySelector(selector));
    this.canvas = Object.assign($("canvas"), { width: SIDE, height: SIDE });
    this.pen = this.canvas.getContext("2d");
    this.canvas.onpointerenter = () => this.showBrush();
    this.canvas.onpointerdown = (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.last = event;
      this.stroke(event);
    };
    this.canvas.onpointermove = (event) => this.last && this.stroke(event);
    this.canvas.onlostpointercapture = () => this.done();
    $("#erase").onclick = ({ target }) => (target.ariaPressed = String(target.ariaPressed !== "true"));
    $("#large").onclick = () => ($("#large").textContent = this.classList.toggle("large") ? "Done" : "Enlarge");
    $("img").onload = ({ target }) => this.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
    document.addEventListener("keydown", ({ key }) => key === "Escape" && this.matches(".large") && $("#large").click());
    $("#clear").onclick = () => {
      this.picture = null;
      this.done();
    };
  }

  connectedCallback() {
    const follow = () => {
      const source = document.querySelector("#photo img")?.src;
      this.$(".stage").hidden = !source;
      if (source) this.$("img").src = source;
    };
    const changes = { subtree: true, childList: true, attributeFilter: ["src"] };
    new MutationObserver(follow).observe(document.querySelector("#photo"), changes);
    follow();
  }

  /** The drawing as a data URL, white on black. */
  get picture() {
    const copy = Object.assign(document.createElement("canvas"), { width: SIDE, height: SIDE });
    const pen = copy.getContext("2d");
    pen.drawImage(this.canvas, 0, 0);
    fill(pen, "source-in", "#fff");
    fill(pen, "destination-over", "#000");
    return copy.toDataURL();
  }

  /** Loads the drawing from a picture's alpha channel. A null URL clears the drawing. */
  set picture(url) {
    this.pen.reset();
    if (!url) return;
    const image = Object.assign(new Image(), { src: url });
    image.onload = () => {
      this.pen.drawImage(image, 0, 0, SIDE, SIDE);
      fill(this.pen, "source-in", INK);
    };
  }

  /** The brush's diameter on the screen. */
  get brush() {
    return (Math.max(this.canvas.clientWidth, this.canvas.clientHeight) * this.$("#size").value) / 100;
  }

  showBrush() {
    const r = Math.min(63, Math.round(this.brush / 2)); // Browsers limit a cursor to 128 pixels.
    const ring = (colour, width) => `<circle cx="${r + 1}" cy="${r + 1}" r="${r}" fill="none" stroke="${colour}" stroke-width="${width}"/>`;
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${2 * r + 2}" height="${2 * r + 2}">${ring("black", 2)}${ring("white", 1)}</svg>`;
    this.canvas.style.cursor = `url('data:image/svg+xml,${svg}') ${r + 1} ${r + 1}, crosshair`;
  }

  stroke(event) {
    const { pen, last } = this;
    const box = this.canvas.getBoundingClientRect();
    pen.setTransform(SIDE / box.width, 0, 0, SIDE / box.height, 0, 0); // The canvas is stretched.
    pen.globalCompositeOperation = this.$("#erase").ariaPressed === "true" ? "destination-out" : "source-over";
    Object.assign(pen, { lineWidth: this.brush, lineCap: "round", strokeStyle: INK });
    pen.beginPath();
    pen.moveTo(last.clientX - box.left - 0.01, last.clientY - box.top); // The offset makes a click draw a dot.
    pen.lineTo(event.clientX - box.left, event.clientY - box.top);
    pen.stroke();
    this.last = event;
  }

  done() {
    this.last = null;
    this.dispatchEvent(new Event("drawn", { bubbles: true }));
  }
});

function fill(pen, operation, colour) {
  Object.assign(pen, { globalCompositeOperation: operation, fillStyle: colour });
  pen.fillRect(0, 0, SIDE, SIDE);
}
