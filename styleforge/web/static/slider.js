// The before and after slider. When it is enlarged, the wheel zooms and the pointer pans.

import { $ } from "./dom.js";

const MAX_ZOOM = 8;

const stage = $("#slider"), frame = $(".frame", stage), line = $("input", frame);
const set = (name, value) => frame.style.setProperty(name, value);
let zoom = 1;

line.oninput = () => set("--line", `${line.value}%`);
$(".after img", frame).onload = ({ target }) => set("--aspect", target.naturalWidth / target.naturalHeight);

frame.onpointermove = ({ clientX, clientY, buttons }) => {
  if (buttons || !stage.matches(".large")) return;
  const { left, top } = frame.getBoundingClientRect();
  set("--origin", `${clientX - left}px ${clientY - top}px`);
};

frame.onwheel = (event) => {
  if (!stage.matches(".large")) return;
  event.preventDefault();
  zoom = Math.min(Math.max(zoom * 1.002 ** -event.deltaY, 1), MAX_ZOOM);
  set("--zoom", zoom);
};
