// What is selected in Layout, and each way to change it: an AP, an RP, a zone or one of its corners.

import { showError, svg } from "./dom.js";
import { focusItem, layers, redraw, viewport } from "./map.js";
import { edit } from "./server.js";
import { isOnFloor, isPlaced, named, previewEntry, shownFloor, site, zoneNamesHere } from "./state.js";
import { toPoint } from "./viewport.js";

const SCAN_ANSWERS = {
  "The coordinates were wrong": { scans: "keep" },
  "Survey it anew": { scans: "drop" },
};

/**
 * @typedef {{ x?: number | null, y?: number | null, z?: number | null, zone?: string | null, floor?: Floor }} Fields
 */

/** @type {Readonly<Item> | null} */
export let selectedItem = null;
/** @type {number | null} */
export let selectedCorner = null; // an index into the selected zone's polygon
/** @type {unknown} */
let nudgeAnswer; // so that a run of arrow keys asks about an RP's scans only once

/** @param {number} metres */
export const roundToMm = (metres) => Math.round(metres * 1000) / 1000;

/** A corner or an edge belongs to the zone that is selected. @param {Item | null} item */
export function setSelection(item) {
  const isHandle = item?.kind === "corner" || item?.kind === "edge";
  selectedCorner = isHandle ? Number(item.name) : null;
  if (isHandle) return;
  if (item?.kind !== selectedItem?.kind || item?.name !== selectedItem?.name) nudgeAnswer = undefined;
  selectedItem = item;
}

/** A zone that is only a name, or only a label of RPs, has no corners. @returns {Zone | undefined} */
export function selectedZone() {
  if (selectedItem?.kind !== "zones") return undefined;
  const { name } = selectedItem;
  const undrawn = zoneNamesHere().includes(name) ? { name, floor: shownFloor(), polygon: [] } : undefined;
  return named(site.zones.filter(isOnFloor), name) ?? undrawn;
}

// The site's entry for the selection, if it is still there and on this floor.
export function selectedEntry() {
  if (selectedItem?.kind === "aps") return named(site.aps, selectedItem.name);
  if (selectedItem?.kind === "rps") return named(site.rps.filter(isOnFloor), selectedItem.name);
  return selectedZone();
}

/** The selected AP, RP or corner. @returns {(Fields & { x: number | null, y: number | null }) | undefined} */
export function selectedSpot() {
  const entry = selectedEntry();
  if (!entry || !("polygon" in entry)) return entry;
  const corner = selectedCorner === null ? undefined : entry.polygon[selectedCorner];
  return corner && toPoint(corner);
}

/**
 * Drawn at once, so that the next key or drag starts from here.
 * @param {Zone} zone @param {Pair[]} polygon @param {string} [subject]
 */
function reshape(zone, polygon, subject) {
  previewEntry("zones", zone, { polygon });
  redraw();
  return edit("reshape_zone", { name: zone.name, polygon, floor: zone.floor }, { subject });
}

/** @param {Zone} zone @param {number} east @param {number} north @returns {Pair[]} */
const shifted = ({ polygon }, east, north) => polygon.map(([x, y]) => [roundToMm(x + east), roundToMm(y + north)]);

/**
 * Only the selected one, since zones may cover the map, and a drag must still be able to pan it.
 * @param {string} name @param {Point} from @returns {FollowDrag | null}
 */
export function grabZone(name, from) {
  const zone = selectedZone();
  if (zone?.name !== name) return null;
  return (spot, dropped) => {
    const polygon = shifted(zone, spot.x - from.x, spot.y - from.y);
    layers.over.replaceChildren(svg("polygon", { class: "draft", points: viewport.points(polygon.map(toPoint)) }));
    if (dropped) reshape(selectedZone() ?? zone, polygon);
  };
}

/** @param {Zone} zone */
function edgeMiddles({ polygon }) {
  return polygon.map(([x, y], index) => {
    const [toX, toY] = polygon[(index + 1) % polygon.length] ?? [x, y];
    return { x: roundToMm((x + toX) / 2), y: roundToMm((y + toY) / 2) };
  });
}

/**
 * With no spot, it goes in the middle of the edge.
 * @param {number} edge @param {Point} [spot]
 */
export function splitEdge(edge, spot) {
  const zone = selectedZone();
  const corner = spot ?? (zone && edgeMiddles(zone)[edge]);
  if (!zone || !corner) return;
  selectedCorner = edge + 1;
  reshape(zone, zone.polygon.toSpliced(edge + 1, 0, [corner.x, corner.y]));
  focusItem({ kind: "corner", name: String(edge + 1) });
}

/** @param {Fields} fields @param {{ subject?: string, scans?: unknown }} options */
export async function changeSelected(fields, { subject, scans } = {}) {
  const entry = selectedEntry();
  if (!entry) return null;
  if ("polygon" in entry) {
    const corner = { x: null, y: null, ...selectedSpot(), ...fields };
    if (!isPlaced(corner) || selectedCorner === null) return null;
    return reshape(entry, entry.polygon.with(selectedCorner, [corner.x, corner.y]), subject);
  }
  const { name } = entry;
  const kind = selectedItem?.kind === "aps" ? "aps" : "rps";
  previewEntry(kind, entry, fields);
  redraw();
  if (kind === "aps") return edit("place_ap", { name, fields }, { subject });
  return edit("change_rp", { name, fields, scans }, { subject, answers: SCAN_ANSWERS });
}

/** @param {Item} item @param {number} east @param {number} north */
export async function nudgeItem(item, east, north) {
  if (item.kind === "edge") return;
  setSelection(item);
  const subject = `${selectedItem?.name} ${item.kind} ${item.name}`;
  const zone = item.kind === "zones" && selectedZone();
  if (zone) return void reshape(zone, shifted(zone, east, north), subject);
  const spot = selectedSpot();
  if (!spot || !isPlaced(spot)) return;
  const options = { subject, scans: nudgeAnswer };
  const taken = await changeSelected({ x: roundToMm(spot.x + east), y: roundToMm(spot.y + north) }, options);
  if (selectedItem === item) nudgeAnswer = taken ? (taken.scans ?? options.scans) : undefined;
}

/** @param {string} name */
export async function renameSelected(name) {
  if (!selectedItem) return;
  const { kind, name: old } = selectedItem;
  const taken =
    kind === "zones"
      ? await edit("rename_zone", { old, new: name, floor: shownFloor() })
      : await edit("rename", { kind: kind === "aps" ? "ap" : "rp", old, new: name });
  if (taken) setSelection({ kind, name });
}

export async function removeSelected() {
  if (!selectedItem) return null;
  const { kind, name } = selectedItem;
  if (kind === "aps") return edit("retire_aps", { names: [name] });
  if (kind === "rps") return edit("remove_rp", { name });
  const zone = selectedZone();
  const corner = selectedCorner;
  if (corner !== null && zone?.polygon.length === 3) return showError("A zone needs three corners, so this one stays.");
  selectedCorner = null;
  if (zone && corner !== null) return reshape(zone, zone.polygon.toSpliced(corner, 1));
  return edit("remove_zone", { name, floor: shownFloor() });
}

/** @param {"corner" | "edge"} kind @param {number} index @param {Point} spot */
function drawHandle(kind, index, spot) {
  const isCorner = kind === "corner";
  const attributes = {
    class: isCorner && index === selectedCorner ? "corner selected" : kind,
    tabindex: 0,
    role: "button",
    "aria-label": isCorner ? `Corner ${index + 1}` : `Add a corner after ${index + 1}`,
    "data-kind": kind,
    "data-name": index,
    ...viewport.at(spot),
  };
  const plus = !isCorner && svg("path", { d: "M-4 0H4M0 -4V4" });
  return svg("g", attributes, svg("circle", { class: "reach", r: 17 }), svg("circle", { class: "dot", r: 7 }), plus);
}

// A dot on each corner of the selected zone, and a plus on each edge.
export function drawHandles() {
  const zone = selectedZone();
  if (!zone) return [];
  const pluses = edgeMiddles(zone).map((middle, index) => drawHandle("edge", index, middle));
  return zone.polygon.flatMap((corner, index) => [
    drawHandle("corner", index, toPoint(corner)),
    ...pluses.slice(index, index + 1),
  ]);
}
