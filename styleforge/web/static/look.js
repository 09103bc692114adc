// Small usability fixes for Gradio's components.

const photoPicker = () => document.querySelector("#photo input[type=file]");

// Gradio refuses a file whose name does not say that it is a picture. The server goes by content.
function load(picker, [file]) {
  const list = new DataTransfer();
  list.items.add(new File([file], file.name, { type: "image/unknown" }));
  picker.files = list.files;
  picker.dispatchEvent(new Event("change", { bubbles: true }));
}

window.styleforge = {
  ...window.styleforge,
  load,
  openTab: (label) => [...document.querySelectorAll("#results [role=tab]")]
    .find((tab) => tab.textContent.trim() === label).click(),
};

for (const type of ["change", "drop"]) {
  document.addEventListener(type, (event) => {
    const { files } = event.dataTransfer ?? event.target;
    if (event.target.closest("#photo") && files?.length && !files[0].type.startsWith("image/")) {
      event.preventDefault();
      event.stopPropagation();
      load(photoPicker(), files);
    }
  }, true);
}

// Ctrl+V pastes into the photo box, unless the gallery has taken the picture.
document.addEventListener("paste", ({ clipboardData: { files }, defaultPrevented }) => {
  if (files.length && !defaultPrevented && photoPicker()) load(photoPicker(), files);
});

// Leaving the page would end a long job, so the browser asks first.
window.addEventListener("beforeunload", (event) => {
  if (document.querySelector(".cancel:enabled")) event.preventDefault();
});

document.addEventListener("click", (event) => {
  const { target } = event;
  // Switching tabs pauses the clip, which would otherwise play on with its controls hidden.
  if (target.closest("#results .tab-wrapper")) document.querySelector("#film video")?.pause();
  // Gradio's Upload button would only clear the photo, and open the picker on a second click.
  if (target.closest("#photo .source-selection button:first-child")) {
    if (document.querySelector("#photo img")) event.stopPropagation();
    setTimeout(() => photoPicker()?.click());
  }
}, true);

// A slider repaints on its release event, which the keyboard never fires.
document.addEventListener("keyup", ({ target, key }) => {
  const isDone = target.type === "range" ? /^(Arrow|Page|Home|End)/ : /^(ArrowUp|ArrowDown|Enter)/;
  if (target.matches("#panels input:is([type=range], [type=number])") && isDone.test(key)) {
    target.dispatchEvent(new PointerEvent("pointerup", { bubbles: true }));
  }
});
