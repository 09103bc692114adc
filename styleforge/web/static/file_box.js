// A list of the files that a long job will get. They are uploaded when it starts.

import { $, element, onFiles, say } from "./dom.js";
import { checkSize, discard, keep, refer } from "./files.js";
import { changed } from "./settings.js";
import { state } from "./storage.js";

/** Returns a function that gives the files' references. A box for one file replaces it. */
export function fileBox(name, most) {
  const box = $(`#${name}`), picker = $("input", box), message = $(".message", box);
  const files = () => state[name] ?? [];

  function set(next, ...errors) {
    for (const each of files()) if (!next.includes(each)) discard(each);
    state[name] = next;
    say(message, errors.join("\n"));
    show();
    changed();
  }

  function show() {
    $("ul", box).replaceChildren(...files().map((each) => {
      const remove = element("button", { textContent: "×", ariaLabel: `Remove ${each.name}` });
      remove.onclick = () => {
        set(files().filter((other) => other !== each));
        $(".choose", box).focus();
      };
      const row = element("li");
      row.append(element("span", { textContent: each.name }), remove);
      return row;
    }));
  }

  function add(chosen) {
    const before = picker.multiple ? files() : [], added = [], errors = [];
    const room = most - before.length;
    for (const file of chosen) {
      try {
        checkSize(file, file.name);
        if (added.length < room) added.push(refer(file));
      } catch (error) {
        errors.push(error.message);
      }
    }
    const beyond = chosen.length - added.length - errors.length;
    if (beyond) errors.push(`The limit is ${most} at a time, so ${beyond} of these files were left out.`);
    added.forEach((each) => keep(each));
    set(added.length ? [...before, ...added] : files(), ...errors);
  }

  onFiles(picker, box, add);
  $(".choose", box).onclick = () => picker.click();
  $(".clear", box)?.addEventListener("click", () => set([]));
  show();
  return files;
}
