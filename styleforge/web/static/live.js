// The Live tab's camera. One frame is in flight at a time; frames that come meanwhile are dropped.

const WINDOW_MS = 2000; // The frame rate is averaged over this window.
const READOUT_MS = 250;

let choices = null; // The feed's token, the longest side of a frame, and any warning.
let run = null;

const stage = () => document.querySelector("#live canvas");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function readout(figure, title, note) {
  const lines = document.querySelectorAll("#live-readout :is(strong, p)");
  [figure, title, note].forEach((text, index) => lines[index]?.replaceChildren(text));
}

async function openCamera(current) {
  if (!navigator.mediaDevices) throw new Error("A browser offers it only on localhost or HTTPS.");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 1280, height: 720 } });
  current.release = () => stream.getTracks().forEach((track) => track.stop());
  const camera = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  camera.srcObject = stream;
  await camera.play();
  return camera;
}

function snapshot(camera, canvas, side) {
  const scale = Math.min(1, side / Math.max(camera.videoWidth, camera.videoHeight));
  canvas.width = Math.round(camera.videoWidth * scale);
  canvas.height = Math.round(camera.videoHeight * scale);
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(camera, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92));
}

async function paintFrames(camera, current) {
  const scratch = document.createElement("canvas");
  let arrivals = [], sent = null, told = -Infinity, counted = null;
  // The camera goes off when its tab is left.
  while (run === current && stage()?.offsetParent) {
    if (camera.srcObject.active === false) throw new Error("It was disconnected.");
    const taken = camera.getVideoPlaybackQuality().totalVideoFrames || camera.currentTime;
    if (!choices || taken === sent || document.hidden) {
      await pause(4);
      continue;
    }
    sent = taken;
    const { token, side, warning } = choices;
    if (counted !== token) [arrivals, counted] = [[performance.now()], token];
    const body = await snapshot(camera, scratch, side);
    const answer = await fetch(`live/${token}`, { method: "POST", body });
    if (answer.status === 404) { // The feed has expired, so wait for a newer token.
      await pause(1000 * (choices.token === token));
      if (choices.token !== token) continue;
    }
    if (!answer.ok) throw new Error(await answer.text());
    const picture = await createImageBitmap(await answer.blob());
    if (run !== current) break;
    const size = `${picture.width}×${picture.height}`;
    Object.assign(stage(), { width: picture.width, height: picture.height });
    stage().getContext("2d").drawImage(picture, 0, 0);
    stage().classList.add("on");
    picture.close();

    const now = performance.now();
    arrivals.push(now);
    while (arrivals.length > 2 && now - arrivals[0] > WINDOW_MS) arrivals.shift();
    if (now - told < READOUT_MS) continue;
    told = now;
    const rate = (1000 * (arrivals.length - 1)) / (now - arrivals[0]);
    const ms = Number(answer.headers.get("X-Painted-Ms"));
    readout(
      `${rate.toFixed(1)} fps`,
      answer.headers.get("X-Painted-By"),
      `Painting a frame of ${size} takes ${ms.toFixed(ms < 100 ? 1 : 0)} ms. The rate is of frames ` +
        `shown, and cannot pass the camera’s. ${warning ?? ""}`,
    );
  }
}

async function start() {
  if (run) return;
  const current = (run = {});
  document.body.classList.add("filming");
  try {
    readout("", "", "Waiting for the camera.");
    await paintFrames(await openCamera(current), current);
    if (run === current) readout("", "", "Stopped.");
  } catch (error) {
    if (run === current) readout("", "The camera is off.", error.message);
  } finally {
    current.release?.();
    if (run === current) end();
  }
}

function end() {
  run.release?.();
  run = choices = null;
  document.body.classList.remove("filming");
  stage()?.classList.remove("on");
}

function stop() {
  if (!run) return;
  end();
  readout("", "", "Stopped.");
}

// The server withdraws the choices if it cannot paint with them.
function use(told) {
  choices = told;
  if (!told) stop();
}

window.styleforge = { ...window.styleforge, live: { start, stop, use } };
