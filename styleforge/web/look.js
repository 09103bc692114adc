// Small courtesies that Gradio's components lack.

const filePicker = () => document.querySelector("#photo input[type=file]");

document.addEventListener("click", ({ target }) => {
  // A radio button that is already chosen sends no event, yet a click on it should paint.
  if (target.matches("#styles .selected input")) {
    target.dispatchEvent(new Event("input", { bubbles: true }));
  }
  // Upload would only clear the photo, and wait for a second click.
  if (target.closest("#photo .source-selection button:first-child")) {
    setTimeout(() => filePicker()?.click());
  }
}, true);

// Ctrl+V, anywhere on the page.
document.addEventListener("paste", ({ clipboardData: { files } }) => {
  const picker = filePicker();
  if (picker && files.length) {
    picker.files = files;
    picker.dispatchEvent(new Event("change", { bubbles: true }));
  }
});
