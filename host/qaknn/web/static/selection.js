// What is selected in Layout, and each way to change it: an AP, an RP, a zone or one of its corners.

import { svg } from "./dom.js";
import { focus, redraw, viewport } from "./map.js";
import { at } from "./room.js";
import { edit, isOnFloor, named, state, zoneNamesHere } from "./server.js";

const SCAN_ANSWERS = {
  "The coordinates were wrong": { scans: "keep" },
  "Survey it anew": { scans: "drop" },
};

export const round = (metres) => Math.round(metres * 1000) / 1000;

// `item` is { kind, name }. `corner` is an index into a selected zone's polygon.
export const selection = { item: null, corner: null };
let nudgeAnswer; // so that a run of arrow keys asks about an RP's scans only once

// Corners and edges are named by their index, and belong to the zone that is selected.
export function select(item) {
  const isHandle = item?.kind === "corner" || item?.kind === "edge";
  selection.corner = isHandle ? Number(item.name) : null;
  if (isHandle) return;
  if (item?.kind !== selection.item?.kind || item?.name !== selection.item?.name) nudgeAnswer = undefined;
  selection.item = item;
}

// The site's entry for the selection, if it is still there and on this floor.
export function selectedEntry() {
  if (!selection.item) return null;
  const { kind, name } = selection.item;
  if (kind === "aps") return named(kind, name);
  const entry = state.site[kind].find((each) => each.name === name && isOnFloor(each));
  const isLabel = kind === "zones" && zoneNamesHere().includes(name);
  return entry ?? (isLabel ? { name, floor: state.floor, polygon: [] } : null);
}

// The selected AP, RP or corner.
export function selectedSpot() {
  const entry = selectedEntry();
  if (!entry?.polygon) return entry;
  const corner = entry.polygon[selection.corner];
  return corner && { x: corner[0], y: corner[1] };
}

// Drawn at once, so that the next key or drag starts from here.
function reshape(polygon, subject) {
  const zone = selectedEntry();
  zone.polygon = polygon;
  redraw();
  return edit("reshape_zone", { name: zone.name, polygon, floor: zone.floor }, { subject });
}

export function addCorner(edge, spot = middleOf(edge)) {
  selection.corner = edge + 1;
  reshape(selectedEntry().polygon.toSpliced(edge + 1, 0, [spot.x, spot.y]));
  focus({ kind: "corner", name: String(edge + 1) });
}

function middleOf(edge) {
  const { polygon } = selectedEntry();
  const [fromX, fromY] = polygon[edge];
  const [toX, toY] = polygon[(edge + 1) % polygon.length];
  return { x: round((fromX + toX) / 2), y: round((fromY + toY) / 2) };
}

export function changeSelected(fields, { subject, scans } = {}) {
  const { kind, name } = selection.item;
  if (kind === "zones") {
    const { x, y } = { ...selectedSpot(), ...fields };
    return reshape(selectedEntry().polygon.with(selection.corner, [x, y]), subject);
  }
  Object.assign(selectedEntry(), fields);
  redraw();
  if (kind === "aps") return edit("place_ap", { name, fields }, { subject });
  return edit("change_rp", { name, fields, scans }, { subject, answers: SCAN_ANSWERS });
}

export async function nudge(item, east, north) {
  if (item.kind === "zones" || item.kind === "edge") return;
  select(item);
  const { x, y } = selectedSpot();
  const options = { subject: `${selection.item.name} ${item.kind} ${item.name}`, scans: nudgeAnswer };
  const taken = await changeSelected({ x: round(x + east), y: round(y + north) }, options);
  if (selection.item !== item) return;
  nudgeAnswer = taken?.scans;
}

export async function renameSelected(name) {
  const { kind, name: old } = selection.item;
  const taken = kind === "zones"
    ? await edit("rename_zone", { old, new: name, floor: state.floor })
    : await edit("rename", { kind: kind === "aps" ? "ap" : "rp", old, new: name });
  if (taken) select({ kind, name });
}

export function removeSelected() {
  const { kind, name } = selection.item;
  const { corner } = selection;
  selection.corner = null;
  if (kind === "aps") edit("retire_aps", { names: [name] });
  else if (kind === "rps") edit("remove_rp", { name });
  else if (corner === null) edit("remove_zone", { name, floor: state.floor });
  else reshape(selectedEntry().polygon.toSpliced(corner, 1));
}

// A dot on each corner of the selected zone, and a plus on each edge.
export function drawHandles() {
  const handle = (kind, index, label, spot, ...marks) => svg("g", {
    class: kind === "corner" && index === selection.corner ? "corner selected" : kind,
    tabindex: 0,
    role: "button",
    "aria-label": label,
    "data-kind": kind,
    "data-name": index,
    ...at(viewport, spot),
  }, svg("circle", { class: "reach", r: 17 }), svg("circle", { class: "dot", r: 7 }), ...marks);
  return (selectedEntry()?.polygon ?? []).flatMap(([x, y], index) => [
    handle("corner", index, `Corner ${index + 1}`, { x, y }),
    handle("edge", index, `Add a corner after ${index + 1}`, middleOf(index), svg("path", { d: "M-4 0H4M0 -4V4" })),
  ]);
}
