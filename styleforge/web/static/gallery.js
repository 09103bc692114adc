// The gallery of styles: its first tile, its keys, its scrolling, and <chosen-style>, the card above it.

const tiles = () => [...document.querySelectorAll("#styles input")];

const stylePicker = () => document.querySelector("#new-style").parentElement.querySelector(":scope > input[type=file]");

// The first tile takes a picture by a click, a drop or a paste.
const firstTile = Object.assign(document.createElement("button"), {
  id: "your-picture",
  title: "Click, or drop a picture here, or point here and paste one",
  innerHTML: '<i aria-hidden="true">+</i><span>Your picture\nas a style</span>',
  onclick: () => stylePicker().click(),
  ondragover: (event) => {
    event.preventDefault();
    firstTile.classList.add("over");
  },
  ondragleave: () => firstTile.classList.remove("over"),
  ondrop: (event) => {
    firstTile.classList.remove("over");
    take(event, event.dataTransfer.files);
  },
});
document.addEventListener("paste", (event) => {
  const { files } = event.clipboardData;
  if (files.length && firstTile.matches(":hover, :focus-visible")) take(event, files);
}, true);

function take(event, files) {
  event.preventDefault();
  if (files.length) styleforge.load(stylePicker(), files);
}

window.styleforge = {
  ...window.styleforge,
  choosePart: () => document.querySelector("style-picture").open(),
};

const TEMPLATE = `
<style>
  :host { display: flex; gap: 12px; align-items: center; height: 100%; color: var(--body-text-color); }
  [hidden] { display: none; }
  button { flex: none; height: 100%; padding: 0; border: 0; background: none; cursor: zoom-in; }
  button:focus-visible { outline: 2px solid var(--body-text-color); outline-offset: 2px; }
  button img { display: block; height: 100%; max-width: 130px; object-fit: cover; box-shadow: 0 1px 4px #0006; }
  div { min-width: 0; }
  p { margin: 0; overflow: hidden; white-space: nowrap; text-overflow: ellipsis; }
  .title { font: italic 600 16px/1.35 Georgia, "Times New Roman", serif; }
  .artist { color: var(--body-text-color-subdued); font-size: 13px; }
  dialog { padding: 14px; border: 1px solid var(--border-color-primary); border-radius: 10px; outline: 0; background: var(--block-background-fill); color: inherit; text-align: center; cursor: zoom-out; }
  dialog::backdrop { background: #000a; }
  dialog img { display: block; max-width: 100%; max-height: 70vh; margin: 0 auto 10px; }
  dialog p { white-space: normal; }
</style>
<button title="Enlarge the painting" aria-label="Enlarge the painting"><img alt=""></button>
<div><p class="title"></p><p class="artist"></p></div>
<dialog aria-label="The painting"><img alt=""><p class="title"></p><p class="artist"></p></dialog>`;

// Its `paintings` attribute lists pairs of a style's name and the URL of its painting.
customElements.define("chosen-style", class extends HTMLElement {
  #changes = new MutationObserver(() => this.follow());
  #layout = new ResizeObserver(() => reveal());

  constructor() {
    super();
    this.attachShadow({ mode: "open" }).innerHTML = TEMPLATE;
    const [button, dialog] = this.#all("button, dialog");
    button.onclick = () => dialog.showModal();
    dialog.onclick = () => dialog.close();
  }

  // The server changes the choice and the list too, so the card follows the DOM and not an event.
  connectedCallback() {
    const panel = this.closest(".tabitem");
    const changes = { subtree: true, childList: true, characterData: true, attributeFilter: ["class", "name", "part"] };
    this.#changes.observe(panel, changes);
    this.#layout.observe(panel);
    this.follow();
  }

  disconnectedCallback() {
    this.#changes.disconnect();
    this.#layout.disconnect();
  }

  #all(selector) {
    return this.shadowRoot.querySelectorAll(selector);
  }

  follow() {
    const chosen = document.querySelector("#styles .selected input");
    if (!chosen) return;
    const grid = chosen.closest(".wrap");
    if (grid.firstElementChild !== firstTile) grid.prepend(firstTile);
    for (const tile of tiles()) tile.tabIndex = tile === chosen ? 0 : -1;
    const [title, artist] = chosen.labels[0].querySelector("span").textContent.split("\n");
    const picture = document.querySelector("style-picture");
    const own = picture?.getAttribute("name") === chosen.value && picture.getAttribute("part");
    const url = own || new Map(JSON.parse(this.getAttribute("paintings"))).get(chosen.value);
    const refined = document.querySelector("#painting img");
    if (refined) Object.assign(refined, own ? { src: own, hidden: false } : { hidden: true });
    for (const each of this.#all(".title")) each.textContent = title;
    for (const each of this.#all(".artist")) each.textContent = artist;
    for (const each of this.#all("img")) if (url) each.src = url;
    this.#all("button")[0].hidden = !url;
    reveal();
  }
});

// This scrolls the gallery alone. scrollIntoView would move the page too.
function reveal() {
  const label = document.querySelector("#styles .selected");
  if (!label) return;
  const [tile, view] = [label, label.parentElement].map((each) => each.getBoundingClientRect());
  const margin = 24; // The neighbours' edges stay in view.
  const beyond = (start, end) =>
    Math.min(tile[start] - view[start] - margin, 0) || Math.max(tile[end] - view[end] + margin, 0);
  label.parentElement.scrollBy(beyond("left", "right"), beyond("top", "bottom"));
}

// A radio button that is already chosen sends no event, yet a click on it should paint.
document.addEventListener("click", ({ target }) => {
  if (target.matches("#styles .selected input")) {
    target.dispatchEvent(new Event("input", { bubbles: true }));
  }
}, true);

// Gradio gives each radio button its own name, so arrow keys would not move through the gallery.
document.addEventListener("keydown", (event) => {
  if (!event.target.matches("#styles input") || event.altKey || event.metaKey) return;
  const all = tiles(), at = all.indexOf(event.target);
  const grid = getComputedStyle(event.target.closest(".wrap"));
  const [across, down] = grid.gridAutoFlow === "column"
    ? [grid.gridTemplateRows.split(" ").length, 1]
    : [1, grid.gridTemplateColumns.split(" ").length];
  const index = {
    ArrowLeft: at - across, ArrowRight: at + across, ArrowUp: at - down, ArrowDown: at + down,
    Home: 0, End: all.length - 1,
  }[event.key];
  if (index === undefined) return;
  event.preventDefault();
  all[index]?.focus();
  all[index]?.click();
});
