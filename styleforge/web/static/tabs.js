// The tabs on the right: the action that each asks for, and the inputs that its result depends on.

import { $, $$, config, showImage } from "./dom.js";
import { fileBox } from "./file_box.js";
import { chosenStyle } from "./gallery.js";
import { FollowingJob, Job } from "./job.js";
import { Live } from "./live.js";
import { look } from "./look.js";
import { masked } from "./mask.js";
import { adopt, ownStyles, show, takenNames } from "./own_styles.js";
import { photo } from "./photo.js";
import { Painting } from "./result.js";
import { onChange, settings } from "./settings.js";

const panel = (name) => $(`#${name}-panel`);
const ofPhoto = () => masked({ ...look(), photo: photo() });

export const paint = new Painting(panel("paint"), "paint", () => ({ ...ofPhoto(), backend: settings().backend }));

const compare = new Painting(panel("compare"), "compare", ofPhoto);

const sheet = new FollowingJob(panel("sheet"), "sheet", () => {
  const { blend, size, ...form } = ofPhoto();
  return { ...form, own: ownStyles().map(({ reference }) => reference) };
});

const clips = fileBox("clip", 1);
const video = new Job(panel("video"), "video", () => ({ ...look(), backend: settings().video_backend, clip: clips()[0] }), {
  refusal: () => !clips().length && "Choose a clip first.",
});

const photos = fileBox("many", config.photos);
const many = new Job(panel("many"), "many", () => ({ ...look(), quality: settings().quality, photos: photos() }), {
  refusal: () => !photos().length && "Add some photos first.",
});

const live = panel("live") && new Live(panel("live"), () => ({ ...look(), backend: settings().live_backend }));

// The refined style has the same picture, so the result stays current when that style is chosen.
const learn = new Job(panel("learn"), "learn", () => {
  const { source, box } = chosenStyle(), { name, best_for, steps } = settings();
  return { photo: photo(), picture: source, box, name, network: best_for, steps };
}, {
  refusal: () => !chosenStyle().source && "Choose a style that you made of a picture first.",
  async more() {
    const { reference, id } = chosenStyle();
    return { style: reference, first: id, taken: await takenNames() };
  },
  async done({ style }, { token, inputs, more }) {
    const { picture, box } = JSON.parse(inputs), first = ownStyles().find(({ id }) => id === more.first);
    const source = first?.source.file === picture.file && { picture: first.picture, box, painting: first.painting };
    await adopt(style, { id: token, isRefined: true, ...source });
    show(chosenStyle().id === more.first ? token : undefined);
  },
});

const speeds = $$(".speed").map((part) => new Job(part, "speed", () => ({ network: part.dataset.network }), {
  more: () => ({ with_compile: settings().with_compile }),
}));

onChange(() => {
  const { source, painting } = chosenStyle();
  for (const part of $$(".speed")) part.hidden = part.dataset.network !== settings().speed_network;
  $("#refining").classList.toggle("without-picture", !source);
  showImage($("#style-picture"), source && painting);
});

export const results = [paint, compare, sheet, video, live, many, learn, ...speeds].filter(Boolean);
