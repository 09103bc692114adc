// Starts the page: restores what the browser keeps, and then has the results follow the inputs.

import { $, app, bringIntoView, tabList } from "./dom.js";
import { deleteOrphans } from "./files.js";
import { chosenStyle } from "./gallery.js";
import { jobs } from "./job.js";
import { followBoldness } from "./look.js";
import { loadStyles, ownStyles } from "./own_styles.js";
import { loadPhoto, photo } from "./photo.js";
import { useRelay } from "./server.js";
import { apply, onChange, refresh } from "./settings.js";
import "./slider.js";
import { forgetAll, save, state } from "./storage.js";
import { paint, results } from "./tabs.js";

const IN_ADVANCE = `<p class="note">This example was painted in advance. Pick a style or press Paint to paint it here,
  time it and download it.</p>`;

function follow(isFinal, isChoice) {
  for (const result of results) {
    result.render();
    if (isFinal && result.isInView) result.follow(isChoice);
  }
}

/** The picture that ships with StyleForge is the result of the first example and the defaults. */
function offerOpening() {
  const isBundled = chosenStyle().painting; // A style of the server's user may have taken its name.
  if (!isBundled) return;
  const inputs = JSON.stringify({ ...JSON.parse(paint.inputs), photo: $("#examples button").value });
  paint.made = { inputs, status: IN_ADVANCE, pictures: [$("#examples img").src, $("#slider").dataset.opening] };
}

export async function start(triggerRelay) {
  useRelay(triggerRelay);
  tabList($("#choices [role=tablist]"), () => {})();
  await Promise.all([loadStyles(), loadPhoto()]);
  followBoldness();
  if (!state.mask && typeof photo() === "string") offerOpening();
  apply(state.settings ?? {});
  followBoldness();
  apply(state.settings ?? {}); // The boldness counts from the style's default.
  if (!$("#device-bar").checkVisibility()) apply({ on_cpu: false });
  if (paint.made?.inputs !== paint.inputs) paint.made = null;
  refresh(true);
  onChange((isFinal) => follow(isFinal, true));

  const openTab = tabList($("#results [role=tablist]"), (name) => {
    $("#results").dataset.tab = name;
    $("#film video").pause();
    if (name !== (state.tab ?? "paint")) {
      state.tab = name;
      save();
    }
    follow(true, false);
  });
  for (const job of jobs) job.resume();
  openTab(state.tab);
  $("#refine").onclick = () => openTab("learn");
  app.inert = false;
  deleteOrphans();
}

// A touch on a slider makes no click. The keyboard's focus must not be scrolled away.
for (const type of ["click", "change"]) {
  app.addEventListener(type, ({ target }) => {
    if (target.matches("#refine, #results [role=tab]:not(#paint-tab)")) bringIntoView($("#results"));
    if (target.matches("#choices input:not(:focus-visible), #examples img")) bringIntoView($("#results > :not([hidden]) > .stage"));
  });
}

$("#forget").onclick = async () => {
  const count = ownStyles().length;
  const styles = count ? ` It also removes your own ${count > 1 ? `${count} styles` : "style"} for good.` : "";
  if (!confirm(`Forget your photo, mask, files, settings and results in this browser?${styles}`)) return;
  for (const job of jobs) job.cancel();
  await forgetAll();
  location.reload();
};
