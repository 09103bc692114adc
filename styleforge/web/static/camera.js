// Opens the camera, for a photo and for the Live tab.

import { element } from "./dom.js";

const REASONS = {
  NotAllowedError: "The browser does not allow this page the camera. Allow it beside the address, and try again.",
  NotFoundError: "No camera was found.",
  NotReadableError: "The camera is busy; close the program that uses it.",
};

/** Plays the camera in `video`, until `closeCamera`. */
export async function openCamera(video, wishes) {
  if (!navigator.mediaDevices) throw new Error("A browser offers the camera only on localhost or HTTPS.");
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: wishes });
    await video.play();
  } catch (error) {
    closeCamera(video);
    throw new Error(REASONS[error.name] ?? `The camera could not be started: ${error.message}`);
  }
}

export function closeCamera(video) {
  video.srcObject?.getTracks().forEach((track) => track.stop());
}

/** Returns the present frame as a JPEG, with a longer side of at most `side`. */
export function snapshot(video, side = Infinity) {
  const scale = Math.min(1, side / Math.max(video.videoWidth, video.videoHeight));
  const [width, height] = [video.videoWidth, video.videoHeight].map((each) => Math.round(each * scale));
  const canvas = element("canvas", { width, height });
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.drawImage(video, 0, 0, width, height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92));
}
