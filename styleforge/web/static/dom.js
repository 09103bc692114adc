// Helpers for the markup of templates/widgets.html.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const showImage = (image, src) => Object.assign(image, src ? { src, hidden: false } : { hidden: true });
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const app = $("#app");
export const config = JSON.parse(app.dataset.config);

/** Shows text in a message, where it stays until the next. Backticks mark code. */
export function say(message, text = "", kind = "error") {
  if (message.dataset.text === text) return; // A screen reader would read it again.
  Object.assign(message.dataset, { text, kind });
  const code = (textContent) => element("code", { textContent });
  message.replaceChildren(...text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part)));
}

/** Shows `doing` while `work` runs, and then its error or the note that it returns. */
export async function attempt(message, doing, work) {
  say(message, doing, "busy");
  try {
    say(message, await work(), "note");
  } catch (error) {
    say(message, error.message);
  }
}

/** On a phone the results are under the choices, where a tap would seem to do nothing. */
export function bringIntoView(part) {
  const isStacked = $("#results").offsetLeft === $("#choices").offsetLeft;
  if (isStacked) part?.scrollIntoView({ block: "nearest", behavior: "smooth" });
}

export function saveAs(href, download = "") {
  element("a", { href, download }).click();
}

/** Calls `take` with the files that are chosen in `input`, or dropped on `target`. */
export function onFiles(input, target, take) {
  input.onchange = () => {
    const files = [...input.files];
    input.value = ""; // The same file may be chosen again.
    if (files.length) take(files);
  };
  target.ondragover = (event) => {
    event.preventDefault();
    target.classList.add("over");
  };
  target.ondragleave = () => target.classList.remove("over");
  target.ondrop = (event) => {
    event.preventDefault();
    target.classList.remove("over");
    if (event.dataTransfer.files.length) take([...event.dataTransfer.files]);
  };
}

/** Wires a tab list, in which the arrow keys move. Returns a function that selects a tab by name. */
export function tabList(list, onSelect) {
  const tabs = $$("[role=tab]", list);
  const select = (name) => {
    const chosen = tabs.find((tab) => tab.value === name) ?? tabs[0];
    for (const tab of tabs) {
      Object.assign(tab, { ariaSelected: String(tab === chosen), tabIndex: tab === chosen ? 0 : -1 });
      $(`#${tab.value}-panel`).hidden = tab !== chosen;
    }
    onSelect(chosen.value);
  };
  tabs.forEach((tab, index) => {
    tab.onclick = () => select(tab.value);
    tab.onkeydown = (event) => {
      const to = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
      if (to === undefined) return;
      event.preventDefault();
      tabs.at(to % tabs.length).focus(); // Enter selects it, since some tabs paint as they open.
    };
  });
  return select;
}

for (const button of $$("dialog .close")) button.onclick = () => button.closest("dialog").close();

for (const button of $$(".enlarge")) {
  const box = button.closest(".enlargeable");
  const set = (isLarge) => {
    box.classList.toggle("large", isLarge);
    Object.assign(button, { ariaPressed: String(isLarge), textContent: isLarge ? "Done" : "Enlarge" });
  };
  button.onclick = () => set(!box.matches(".large"));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && set(false));
  // The focus would be out of sight behind the enlarged box.
  document.addEventListener("focusin", ({ target }) => app.contains(target) && !box.contains(target) && set(false));
}
