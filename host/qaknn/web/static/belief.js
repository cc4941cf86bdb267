// How sure a fix is: the odds of its zones, and the whole belief as a heat map.

import { byId, setAttributes, setChildren, setTextOf, svg } from "./dom.js";
import { layers, viewport } from "./map.js";
import { box } from "./room.js";
import { state } from "./server.js";

const SURE = 0.8; // a zone that is less likely than this is in doubt
const WORTH_NAMING = 0.1;
const MOST_NAMED = 3;

export const percent = (probability) => `${Math.min(Math.round(100 * probability), 99)}%`;

// Each zone that the WSTA may well be in, with its probability and the likeliest first.
export function likelyZones(wsta) {
  if (wsta.status !== "ok") return [];
  return Object.entries(wsta.zone_probabilities)
    .filter(([, probability]) => probability >= WORTH_NAMING)
    .sort(([, a], [, b]) => b - a)
    .slice(0, MOST_NAMED);
}

export function zonesInDoubt(wsta) {
  const zones = likelyZones(wsta);
  const inNone = 1 - zones.reduce((sum, [, probability]) => sum + probability, 0);
  return (wsta.zone === null ? inNone : wsta.zone_probability) >= SURE ? [] : zones;
}

export function zoneWords(wsta) {
  const names = zonesInDoubt(wsta).map(([name]) => name);
  if (!names.length) return wsta.zone;
  return names.length > 1 ? `${names.join(" or ")}?` : `maybe ${names[0]}`;
}

export function markZonesInDoubt(wsta) {
  const doubts = new Map(wsta ? zonesInDoubt(wsta) : []);
  for (const node of layers.items.querySelectorAll(".zone")) {
    const { name } = node.dataset;
    const label = doubts.has(name) ? `${name} ${percent(doubts.get(name))}` : name;
    node.classList.toggle("in-doubt", doubts.has(name));
    setTextOf(node.lastChild, label);
  }
}

// What to add to the stream's address.
export function heatQuery(wsta) {
  if (!wsta || !byId("heat").checked) return "";
  return `?${new URLSearchParams({ heat: wsta.wsta, floor: state.floor ?? "" })}`;
}

export function drawHeat(wsta) {
  const wanted = byId("heat").checked && wsta && wsta.x !== null;
  const heat = wanted && state.now.heats.find((each) => each.wsta === wsta.wsta && each.floor === state.floor);
  byId("no-heat").hidden = !wanted || wsta.covariance_m2 !== null;
  if (!heat) return setChildren(layers.under, []);
  // The element is kept, since a new one would be blank until its picture is decoded.
  const image = layers.under.firstChild ?? layers.under.appendChild(svg("image", { class: "heat" }));
  setAttributes(image, { href: heat.picture, ...box(viewport, ...heat.box) });
}
