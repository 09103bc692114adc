// Small usability fixes for Gradio's components.

const BOXES = "#photo, #painting";
const pickerOf = (box) => box?.querySelector("input[type=file]");

// Gradio refuses a file whose name does not say that it is a picture. The server goes by content.
function load(picker, [file]) {
  const list = new DataTransfer();
  list.items.add(new File([file], file.name, { type: "image/unknown" }));
  picker.files = list.files;
  picker.dispatchEvent(new Event("change", { bubbles: true }));
}

for (const type of ["change", "drop"]) {
  document.addEventListener(type, (event) => {
    const picker = pickerOf(event.target.closest(BOXES));
    const { files } = event.dataTransfer ?? event.target;
    if (picker && files?.length && !files[0].type.startsWith("image/")) {
      event.preventDefault();
      event.stopPropagation();
      load(picker, files);
    }
  }, true);
}

// Ctrl+V pastes into the box for learning a style if that is in view, and else into the photo box.
document.addEventListener("paste", ({ clipboardData: { files } }) => {
  const inView = [...document.querySelectorAll(BOXES)].filter((box) => box.offsetParent);
  const picker = pickerOf(inView.at(-1));
  if (picker && files.length) load(picker, files);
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
    setTimeout(() => pickerOf(document.querySelector("#photo"))?.click());
  }
}, true);

// A slider repaints on its release event, which the keyboard never fires.
document.addEventListener("keyup", ({ target, key }) => {
  const isDone = target.type === "range" ? /^(Arrow|Page|Home|End)/ : /^(ArrowUp|ArrowDown|Enter)/;
  if (target.matches("#panels input:is([type=range], [type=number])") && isDone.test(key)) {
    target.dispatchEvent(new PointerEvent("pointerup", { bubbles: true }));
  }
});
