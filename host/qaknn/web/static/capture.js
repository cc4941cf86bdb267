// What the ways to survey share: starting a capture, showing its progress, sounding its end, and the error to expect.

import { byId, counted, dropdown, setNotice, setOptions, setText } from "./dom.js";
import { getJson, send } from "./server.js";
import { now } from "./state.js";
import { inSiteWords } from "./words.js";

/** @type {number | null} */
let awaited = null; // the number of the capture whose end is to be announced
/** @type {AudioContext | null} */
let audio = null;
/** @type {ExpectedError | null} */
let expectedError = null; // where there are positions
let expectedErrorKey = ""; // what the site was like when that was last asked for

/** The last capture, if it was of that kind. @param {Capture["kind"]} kind */
export const lastCapture = (kind) => (now.capture?.kind === kind ? now.capture : null);

/**
 * Browsers allow sound only if a tap asked for it, so this is called from one.
 * @param {string} path @param {Record<string, unknown>} content
 */
export function startSession(path, content) {
  audio ??= new AudioContext();
  return send(path, { wsta: dropdown("wsta").value || null, ...content });
}

/** @param {string} path @param {Record<string, unknown>} content */
export async function startCapture(path, content) {
  const expected = (now.capture?.number ?? 0) + 1;
  if (await startSession(path, content)) awaited = expected;
}

/** @param {boolean} succeeded */
export function beep(succeeded) {
  navigator.vibrate?.(200);
  if (!audio) return;
  const tone = audio.createOscillator();
  const volume = audio.createGain();
  tone.frequency.value = succeeded ? 880 : 220;
  volume.gain.setValueAtTime(0.3, audio.currentTime);
  volume.gain.exponentialRampToValueAtTime(0.001, audio.currentTime + 0.6);
  tone.connect(volume).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.6);
}

/**
 * Says "began" or "ended" once for each capture, whether it was started here or on another screen.
 * @param {Capture | null} capture
 */
export function transitionOf(capture) {
  if (!capture) return null;
  if (capture.running && awaited !== capture.number) {
    awaited = capture.number;
    return "began";
  }
  if (capture.running || awaited !== capture.number) return null;
  awaited = null;
  beep(!capture.error);
  return "ended";
}

/** @param {Capture} capture */
function captureNote({ kind, name, running, saved, wanted, complete, seconds_left, silent_aps, trouble, error }) {
  if (error) return error;
  const silent = silent_aps.length ? ` Not heard: ${silent_aps.slice(0, 6).join(", ")}.` : "";
  if (!running && !saved) return complete ? "" : `The last capture of ${name} was stopped, and is not used.`;
  if (!running) return `${name}: ${counted(saved, "scan")} saved.${silent}`;
  if (trouble) return `${trouble} Still trying.`;
  const left = seconds_left === null ? "" : `, ${Math.ceil(seconds_left)} s left`;
  if (kind === "zone") return `Keep moving: ${counted(saved, "scan")}${left}.${silent}`;
  return `Hold still: ${saved} of ${wanted} scans${left}.${silent}`;
}

/** @param {Capture | null} capture @param {string} barId @param {string} noteId */
export function showProgress(capture, barId, noteId) {
  const bar = byId(barId, HTMLProgressElement);
  bar.hidden = !capture?.running;
  if (capture) {
    bar.max = capture.wanted;
    bar.value = capture.saved;
  }
  setText(noteId, capture ? captureNote(capture) : "");
}

export function showWstaChoice() {
  const { wstas } = now;
  setOptions(
    dropdown("wsta"),
    wstas.map((fix) => fix.wsta),
  );
  byId("wsta-row").hidden = wstas.length < 2;
}

/** It is asked for beside the stream, which must not wait for it. @param {string} id */
export function showExpectedError(id) {
  const key = `${now.revision} ${now.knows_pace}`;
  if (key !== expectedErrorKey) {
    expectedErrorKey = key;
    getJson("expected-error")
      .catch(() => null)
      .then((reply) => {
        if (key === expectedErrorKey) expectedError = reply;
      });
  }
  setNotice(id, expectedError && inSiteWords(expectedError.sentence));
  return expectedError;
}
