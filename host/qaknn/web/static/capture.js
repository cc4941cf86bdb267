// What the ways to survey share: ordering a capture, hearing its end, and the error to expect.

import { byId, counted, setNotice, setOptions } from "./dom.js";
import { ask, send, state } from "./server.js";

let awaited = null; // the number of the capture whose end is to be announced
let audio = null;
let outlookKey = null; // of the last question about the outlook

export const isBusy = () => Boolean(state.now.capture?.running || state.now.walk?.running);

// The last capture, if it was of that kind: "rp" or "zone".
export const lastCapture = (kind) => (state.now.capture?.kind === kind ? state.now.capture : null);

// Browsers allow sound only if a tap asked for it, so this is called from one.
export function order(path, content) {
  audio ??= new AudioContext();
  return send(path, { ...content, wsta: byId("wsta").value || null });
}

export async function orderCapture(path, content) {
  const expected = (state.now.capture?.number ?? 0) + 1;
  if (await order(path, content)) awaited = expected;
}

export function ring(succeeded) {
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

// Says "began" or "ended" once for each capture, whether it was ordered here or on another screen.
export function turnOf(capture) {
  if (!capture) return null;
  if (capture.running && awaited !== capture.number) {
    awaited = capture.number;
    return "began";
  }
  if (capture.running || awaited !== capture.number) return null;
  awaited = null;
  ring(!capture.error);
  return "ended";
}

export function news({ kind, name, running, saved, wanted, complete, seconds_left, silent_aps, trouble, error }) {
  if (error) return error;
  const silent = silent_aps.length ? ` Not heard: ${silent_aps.slice(0, 6).join(", ")}.` : "";
  if (!running && !saved) return complete ? "" : `The last capture of ${name} was stopped, and is not used.`;
  if (!running) return `${name}: ${counted(saved, "scan")} saved.${silent}`;
  if (trouble) return `${trouble} Still trying.`;
  const left = seconds_left === null ? "" : `, ${Math.ceil(seconds_left)} s left`;
  if (kind === "zone") return `Keep moving: ${counted(saved, "scan")}${left}.${silent}`;
  return `Hold still: ${saved} of ${wanted} scans${left}.${silent}`;
}

// Shows each button or hides it. The focus passes from one that goes to the first that stays.
export function showButtons(shown) {
  const buttons = Object.keys(shown).map(byId);
  const focused = buttons.find((button) => button === document.activeElement);
  for (const button of buttons) button.hidden = !shown[button.id];
  if (focused?.hidden) buttons.find((button) => !button.hidden)?.focus();
}

export function showWstaChoice() {
  const { wstas } = state.now;
  setOptions(byId("wsta"), wstas.map((wsta) => wsta.wsta));
  byId("wsta-row").hidden = wstas.length < 2;
}

// It is asked for beside the stream, which must not wait for it.
export function showOutlook(id) {
  const key = `${state.now.revision} ${state.now.knows_pace}`;
  if (key !== outlookKey) {
    outlookKey = key;
    ask("outlook").catch(() => null).then((outlook) => {
      if (key === outlookKey) state.outlook = outlook;
    });
  }
  setNotice(id, state.outlook?.sentence);
}
