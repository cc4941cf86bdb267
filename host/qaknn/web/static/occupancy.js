// The rooms in Live: who is in each and how surely, and the tap that corrects a wrong answer.

import { percent } from "./belief.js";
import { byId, colour, html, setAttributes, setChildren, setNotice, setTextOf } from "./dom.js";
import { send, state } from "./server.js";

const NOTE_MS = 8000;

let corrected = null; // the last correction, with when it was made

// Zones that are only drawn, or only labels of RPs, are shown on the map alone.
export const hasRooms = () => state.site.rooms.some((room) => room.only_a_name || room.scans);

export const isInNoRoom = (wsta) => wsta.zone === null && ["ok", "no-match"].includes(wsta.status);

function occupants(isHere) {
  return state.now.wstas.flatMap((wsta, index) => {
    if (!isHere(wsta)) return [];
    const odds = wsta.zone_probability === null ? "" : ` ${percent(wsta.zone_probability)}`;
    return html("span", { class: "occupant", style: colour(index) }, wsta.wsta + odds);
  });
}

function tile(name, ...children) {
  return html("div", { class: "card room" }, html("b", {}, name), html("div", { class: "occupants" }), ...children);
}

// The tiles are kept while their occupants change, so that a button can hold the focus and take a tap.
export function drawRooms() {
  const tiles = state.site.rooms.map(({ name }) => tile(name, html("button", { value: name })));
  const names = (nodes) => JSON.stringify([...nodes].map((node) => node.firstChild.textContent));
  tiles.push(tile("None of these"));
  if (names(tiles) !== names(byId("room-tiles").children)) byId("room-tiles").replaceChildren(...tiles);
  byId("occupancy").hidden = !hasRooms();
}

// `chosen` is the WSTA that a tap corrects.
export function showOccupants(chosen) {
  if (!hasRooms()) return;
  const canCorrect = Boolean(chosen) && chosen.status !== "lost";
  [...byId("room-tiles").children].forEach((node, index) => {
    const room = state.site.rooms[index];
    const here = occupants(room ? (wsta) => wsta.zone === room.name : isInNoRoom);
    const unknown = room?.only_a_name && !room.scans ? [html("span", { class: "quiet" }, "not captured")] : [];
    setChildren(node.children[1], here.length ? here : unknown);
    node.classList.toggle("occupied", here.length > 0);
    if (!room) return;
    const button = node.lastChild;
    const label = `Tap if ${chosen?.wsta ?? "it"} is here`;
    setTextOf(button, label);
    setAttributes(button, { "aria-label": `${label}, in ${room.name}` });
    button.disabled = !canCorrect;
    button.onclick = () => correct(chosen.wsta, room.name);
  });
  const isNews = corrected && state.undoInLive && performance.now() - corrected.at < NOTE_MS;
  setNotice("correction", isNews
    ? `The last scans of ${corrected.wsta} now count for ${corrected.zone}.`
    : "A tap corrects a wrong answer: the last scans then count for that room.");
}

async function correct(wsta, zone) {
  if (!(await send("correct", { wsta, zone }))) return;
  corrected = { wsta, zone, at: performance.now() };
  state.undoInLive = true;
}
