// The rooms in Live: who is in each and how surely, and the tap that corrects a wrong answer.

import { percent } from "./belief.js";
import { lastCapture, startCapture, transitionOf } from "./capture.js";
import {
  byId,
  colour,
  counted,
  html,
  onChoice,
  onClick,
  setAttributes,
  setChildren,
  setNotice,
  setTextOf,
} from "./dom.js";
import { hasManyWstas, isSought } from "./fixes.js";
import { offerInLive } from "./notices.js";
import { send } from "./server.js";
import { hasReceiver, isBusy, now, site } from "./state.js";

const HINT = "A tap corrects a wrong answer: the next scans then count for that room.";

/** @type {ReturnType<typeof makeTile>[]} */
let tiles = [];
let correctionNumber = 0; // of the capture that the last tap began

// Zones that are only drawn, or only labels of RPs, are shown on the map alone.
export const hasRooms = () =>
  site.rooms.some((room) => room.only_a_name || room.scans || (!site.gives_positions && hasReceiver(room.name)));

/** @param {Fix} fix */
export const isInNoRoom = (fix) => fix.zone === null && ["ok", "no-match"].includes(fix.status);

/** @param {(fix: Fix) => boolean} isHere */
function occupants(isHere) {
  return now.wstas.flatMap((fix, index) => {
    if (!isHere(fix) || !isSought(fix)) return [];
    const probability = fix.zone_probability === null || hasManyWstas() ? "" : ` ${percent(fix.zone_probability)}`;
    return html("span", { class: "occupant", style: colour(index) }, fix.wsta + probability);
  });
}

/** The tile of those who are in no room has no name, and no button. @param {string | null} name */
function makeTile(name) {
  const list = html("div", { class: "occupants" });
  const button = name === null ? null : html("button", { value: name });
  const node = html("div", { class: "card room" }, html("b", {}, name ?? "None of these"), list, button);
  return { name, node, list, button };
}

// The tiles are kept while their occupants change, so that a button can hold the focus and take a tap.
export function drawRooms() {
  const names = [...site.rooms.map((room) => room.name), null];
  if (JSON.stringify(names) !== JSON.stringify(tiles.map((tile) => tile.name))) {
    tiles = names.map(makeTile);
    byId("room-tiles").replaceChildren(...tiles.map((tile) => tile.node));
  }
  byId("occupancy").hidden = !hasRooms();
}

/** `chosen` is the WSTA that a tap corrects. @param {Fix | undefined} chosen */
export function showOccupants(chosen) {
  if (!hasRooms()) return;
  const wsta = chosen?.status === "lost" ? undefined : chosen?.wsta;
  for (const [index, { node, list, button }] of tiles.entries()) {
    const room = site.rooms[index];
    const here = occupants(room ? (fix) => fix.zone === room.name : isInNoRoom);
    const isUnknown = room?.only_a_name && !room.scans && !hasReceiver(room.name);
    const unknown = isUnknown ? [html("span", { class: "quiet" }, "not captured")] : [];
    setChildren(list, here.length ? here : unknown);
    node.classList.toggle("occupied", here.length > 0);
    if (!room || !button) continue;
    const label = `Tap if ${chosen?.wsta ?? "it"} is here`;
    setTextOf(button, label);
    setAttributes(button, { "aria-label": `${label}, in ${room.name}` });
    button.disabled = !wsta || isBusy();
  }
  onChoice("room-tiles", (zone) => wsta && correct(wsta, zone));
  showCorrection();
}

function showCorrection() {
  const capture = lastCapture("zone");
  if (transitionOf(capture) === "ended" && capture?.saved) offerInLive("undo");
  byId("stop-correction").hidden = !capture?.running;
  const isNews = capture && (capture.running || capture.number === correctionNumber);
  setNotice("correction", (isNews && correctionNote(capture)) || HINT);
}

/** @param {Capture} capture */
function correctionNote({ wsta, name, running, saved, wanted, trouble, error }) {
  const stay = `Keep ${wsta} in ${name} until the tone: ${saved} of ${counted(wanted, "scan")}.`;
  if (running) return trouble ? `${trouble} Still trying.` : stay;
  return error ?? (saved > 0 && `${name} has learnt from ${counted(saved, "scan")} of ${wsta}.`);
}

/** @param {string} wsta @param {string} zone */
function correct(wsta, zone) {
  correctionNumber = (now.capture?.number ?? 0) + 1;
  offerInLive(null);
  startCapture("correct", { wsta, zone });
}

onClick("stop-correction", () => send("stop"));
