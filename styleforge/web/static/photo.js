// The photo box and the examples. A new photo replaces the last only once the server has read it.

import { closeCamera, openCamera, snapshot } from "./camera.js";
import { $, $$, attempt, onFiles, say, showImage } from "./dom.js";
import { discard, keep, previewOf, refer, referencesIn } from "./files.js";
import { showMask } from "./mask.js";
import { add as addStyle } from "./own_styles.js";
import { ask } from "./server.js";
import { changed } from "./settings.js";
import { state } from "./storage.js";

const box = $("#photo"), message = $("#photo-message"), examples = $$("#examples button[value]");
let latest = null;

/** Returns an example's name, or a reference to the visitor's file. */
export const photo = () => state.photo ?? examples[0].value;

function show(url) {
  for (const image of [$("img", box), $("#pad img")]) showImage(image, url);
}

/** An example sets the visitor's photo and its mask aside, and only a new photo of theirs ends them. */
function use(next, url, mask) {
  const before = { photo: photo(), mask: state.mask }, isOwn = (each) => typeof each !== "string";
  if (next !== before.photo) {
    const ended = isOwn(next) ? [before, state.aside] : isOwn(before.photo) ? [] : [before];
    for (const each of referencesIn(ended)) if (each !== next && each !== mask) discard(each);
    if (isOwn(next) || isOwn(before.photo)) state.aside = isOwn(next) ? undefined : before;
    showMask(mask);
  }
  state.photo = next;
  show(url);
  showAside();
  changed();
}

async function showAside() {
  $("#aside").hidden = !state.aside;
  if (state.aside) $("#aside img").src = await previewOf(state.aside.photo);
}

/** Of several photos that are on their way, the one that was chosen last is used. */
async function take([file]) {
  const tell = (text, kind) => latest === file && say(message, text, kind);
  const next = refer(file);
  latest = file;
  try {
    tell(`Opening ${file.name}…`, "busy");
    const { pictures: [preview] } = await ask("photo", { file: next }, { onProgress: (text) => tell(text, "busy") });
    await keep(next, preview);
    tell("");
    if (latest === file) return use(next, preview);
  } catch (error) {
    tell(error.message);
  }
  discard(next);
}

export async function loadPhoto() {
  await Promise.all([showAside(), showMask(state.mask)]);
  if (typeof photo() === "string") return show($(`#examples [value="${photo()}"] img`)?.src);
  const preview = await previewOf(photo());
  show(preview);
  if (!preview) say(message, `This browser no longer has ${photo().name}; add it again.`);
}

for (const tile of $$("#examples button")) {
  tile.onclick = () => {
    latest = null;
    say(message);
    use(tile.value || state.aside.photo, $("img", tile).src, tile.value ? undefined : state.aside.mask);
  };
}

onFiles($("input", box), box, take);
$("#upload").onclick = () => $("input", box).click();

document.addEventListener("paste", ({ clipboardData: { files } }) => {
  if (files.length) ($("#your-picture").matches(":hover, :focus-visible") ? addStyle : take)([...files]);
});

$("#paste").onclick = async () => {
  let items;
  try {
    items = await navigator.clipboard.read();
  } catch {
    return say(message, "The browser does not let this page read the clipboard. Press Ctrl+V or ⌘V instead.");
  }
  const [item, type] = items.flatMap((each) => each.types.map((kind) => [each, kind])).find(([, kind]) => kind.startsWith("image/")) ?? [];
  if (!item) return say(message, "There is no picture on the clipboard.");
  take([new File([await item.getType(type)], "clipboard.png")]);
};

const viewfinder = $("#viewfinder"), video = $("video", viewfinder), shutter = $(".primary", viewfinder);

$("#camera").onclick = () => attempt(message, "Waiting for the camera…", async () => {
  closeCamera(video);
  await openCamera(video, { width: 1920, height: 1440 });
  viewfinder.showModal();
});
viewfinder.onclose = () => closeCamera(video);

shutter.onclick = async () => {
  const frame = snapshot(video);
  viewfinder.close();
  take([new File([await frame], "camera.jpg")]);
};
