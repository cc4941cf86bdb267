// How sure a fix is: the probabilities of its zones, and the whole belief as a heat map.
// The zone itself is always `fix.zone`. The server settles it, and a likelier rival never takes the lead here.

import { byId, colour, setAttributes, setChildren, setNotice, setTextOf, svg } from "./dom.js";
import { drawnItems, layers, viewport } from "./map.js";
import { isPlaced, now, shownFloor } from "./state.js";

const SURE = 0.8; // a zone that is less likely than this is in doubt
const WORTH_NAMING = 0.1;
const MOST_NAMED = 3;

const heatSwitch = byId("heat", HTMLInputElement);
// The element is kept, since a new one would be blank until its picture is decoded.
const heatPicture = svg("image", { class: "heat" });

/** @param {number} probability */
export const percent = (probability) => `${Math.min(Math.round(100 * probability), 99)}%`;

/** The fix's own zone, and then its rivals with the likeliest first. @param {Fix} fix */
export function likelyZones({ status, zone, zone_probabilities }) {
  if (status !== "ok") return [];
  const all = Object.entries(zone_probabilities).sort(([, a], [, b]) => b - a);
  const own = all.filter(([name]) => name === zone);
  const rivals = all.filter(([name, probability]) => name !== zone && probability >= WORTH_NAMING);
  return [...own, ...rivals].slice(0, MOST_NAMED);
}

/** @param {Fix} fix */
export function zonesInDoubt(fix) {
  const zones = likelyZones(fix);
  const inNone = 1 - zones.reduce((sum, [, probability]) => sum + probability, 0);
  const probability = fix.zone === null ? inNone : (fix.zone_probability ?? 1);
  return probability >= SURE ? [] : zones;
}

/** @param {Fix} fix */
export function zoneWords(fix) {
  const inDoubt = zonesInDoubt(fix).map(([name]) => name);
  if (!inDoubt.length) return fix.zone;
  const rivals = inDoubt.filter((name) => name !== fix.zone);
  return `${[fix.zone ?? "no zone", ...rivals].join(" or ")}?`;
}

/** @param {Fix | undefined} fix */
export function markZonesInDoubt(fix) {
  const probabilities = new Map(fix ? zonesInDoubt(fix) : []);
  for (const node of drawnItems(".zone")) {
    const { name = "" } = node.dataset;
    const probability = probabilities.get(name);
    node.classList.toggle("in-doubt", probability !== undefined);
    setTextOf(node.lastChild, probability === undefined ? name : `${name} ${percent(probability)}`);
  }
}

/** What to add to the stream's address. @param {Fix | undefined} fix */
export const heatQuery = (fix) => fix && heatSwitch.checked && { heat: fix.wsta, floor: String(shownFloor() ?? "") };

/** @param {Fix | undefined} fix */
export function drawHeat(fix) {
  const wanted = heatSwitch.checked && fix && isPlaced(fix);
  const heat = wanted && now.heats.find((each) => each.wsta === fix.wsta && each.floor === shownFloor());
  byId("no-heat").hidden = !wanted || fix.covariance_m2 !== null;
  if (heat) showHeat(heat, `Heat map of ${heat.wsta}`, colour(now.wstas.indexOf(fix)));
  else hideHeat();
}

export function hideHeat() {
  setNotice("heat-owner", "");
  setChildren(layers.under, []);
}

/** @param {Heat} heat @param {string} caption @param {string} style Of the caption. */
export function showHeat(heat, caption, style) {
  setNotice("heat-owner", caption);
  setAttributes(byId("heat-owner"), { style });
  setAttributes(heatPicture, { href: heat.picture, ...viewport.box(...heat.box) });
  setChildren(layers.under, [heatPicture]);
}
