// Fixes on the map: each WSTA's dot, heading and trail, and the cross that moves the demo's WSTA.

import { byId, colour, dropdown, setAttributes, setChildren, svg } from "./dom.js";
import { Labels } from "./items.js";
import { layers, viewport } from "./map.js";
import { send } from "./server.js";
import { hasWsta, isOnFloor, isPlaced, now, previewNow } from "./state.js";

const LABEL_OFFSETS_PX = [-16, 26, -32, 42, -48];
const CLOSE_OFFSETS_PX = [-14, 24]; // in a crowd, a label further off would seem to be another's
export const FEW_WSTAS = 6;
const TRAIL_MS = 8000;
const SMOOTHING_MS = 600; // to either side of a step, so that a trail shows the way taken
const WEDGE_PX = 44;
const DIRECTIONS = ["right", "up-right", "up", "up-left", "left", "down-left", "down", "down-right"];

/** @type {Map<string, (Fix & Point & { seenAt: number })[]>} */
const trails = new Map();

const cross = svg(
  "g",
  {
    class: "truth",
    tabindex: 0,
    role: "button",
    "data-kind": "truth",
    "aria-label": "Where the simulated WSTA truly is. The arrow keys move it.",
  },
  svg("circle", { class: "reach", r: 24 }),
  svg("path", { d: "M-8 -8L8 8M-8 8L8 -8" }),
);
layers.top.append(cross);

// Then only the chosen one is shown in full.
export const hasManyWstas = () => now.wstas.length > FEW_WSTAS;

/** Whether it fits what is typed into Live's field. @param {Fix} fix */
export function isSought({ wsta }) {
  const typed = byId("find", HTMLInputElement).value.trim();
  return !hasManyWstas() || wsta.toLowerCase().includes(typed.toLowerCase());
}

/** @param {Sighted} fix */
export function statusClass(fix) {
  if (fix.status === "ok") return "";
  return isPlaced(fix) || fix.status === "no-match" ? "doubtful" : "lost";
}

/** @param {Fix & Point} fix */
function extendTrail(fix) {
  const seenAt = performance.now();
  const kept = (trails.get(fix.wsta) ?? []).filter(
    (step) => seenAt - step.seenAt < TRAIL_MS && step.floor === fix.floor,
  );
  if (kept.at(-1)?.time !== fix.time) kept.push({ ...fix, seenAt });
  trails.set(fix.wsta, kept);
  return kept.map((step, index) => {
    if (index === kept.length - 1) return step;
    const near = kept.filter((other) => Math.abs(other.seenAt - step.seenAt) < SMOOTHING_MS);
    /** @param {"x" | "y"} axis */
    const mean = (axis) => near.reduce((sum, other) => sum + other[axis], 0) / near.length;
    return { x: mean("x"), y: mean("y") };
  });
}

/**
 * In whole degrees. The spread is two standard deviations, to either side.
 * @param {Sighted} fix
 */
function headingOf({ heading = null, heading_sd = null }) {
  if (heading === null) return null;
  /** @param {number} radians */
  const inDegrees = (radians) => Math.round((radians * 180) / Math.PI);
  const spread = Math.min(Math.max(inDegrees(2 * (heading_sd ?? 0)), 1), 179);
  return { degrees: inDegrees(heading), spread };
}

/** @param {Sighted} fix */
export function headingWords(fix) {
  const heading = headingOf(fix);
  if (!heading) return "";
  return `Facing ${DIRECTIONS.at(Math.round(heading.degrees / 45))}, ${heading.degrees}° ± ${heading.spread}°`;
}

/** @param {Sighted} fix */
function drawHeading(fix) {
  const heading = headingOf(fix);
  if (!heading) return null;
  const half = (heading.spread * Math.PI) / 180;
  const x = WEDGE_PX * Math.cos(half);
  const y = WEDGE_PX * Math.sin(half);
  return svg("path", {
    class: "heading",
    d: `M0 0L${x} ${-y}A${WEDGE_PX} ${WEDGE_PX} 0 ${Number(heading.spread > 90)} 1 ${x} ${y}Z`,
    transform: `rotate(${-heading.degrees})`, // the screen's y points down
    role: "img",
    "aria-label": `${fix.wsta}. ${headingWords(fix)}`,
  });
}

/**
 * @template {Sighted} T
 * @typedef {object} DotOptions
 * @property {string} chosen
 * @property {boolean} isCrowd Then only the chosen one is drawn in full.
 * @property {boolean} withZones
 * @property {(wsta: string) => string} colourOf
 * @property {(fix: T & Point) => Point[]} [trailOf]
 * @property {Destination | null} [destination]
 */

/** @template {Sighted} T @param {T} fix @param {DotOptions<T>} options @param {Labels} labels */
function drawDot(fix, { chosen, isCrowd, withZones, colourOf, trailOf }, labels) {
  if (!isPlaced(fix) || !isOnFloor(fix)) return [];
  const inFull = fix.wsta === chosen || !isCrowd;
  const label = inFull && withZones && fix.zone !== null ? `${fix.wsta} in ${fix.zone}` : fix.wsta;
  const text = fix.status === "ok" ? label : `${label}?`;
  const [x, y] = viewport.toPixels(fix);
  const spots = (inFull ? LABEL_OFFSETS_PX : CLOSE_OFFSETS_PX).map((down) => /** @type {Pair} */ ([x, y + down]));
  if (Math.sin(fix.heading ?? 0) > 0) spots.push(...spots.splice(0, 1)); // the first would cover the wedge
  const spot = labels.place(text, spots, { font: "600 13px", matters: isCrowd && inFull });
  return svg(
    "g",
    { class: `fix ${statusClass(fix)}`, style: colourOf(fix.wsta) },
    inFull && trailOf && drawTrail(trailOf(fix)),
    svg(
      "g",
      viewport.at(fix),
      inFull && svg("circle", { class: "radius", r: (fix.radius_m ?? 0) * viewport.scale }),
      drawHeading(fix),
      svg("circle", { class: "dot", r: inFull ? 9 : 6 }),
      spot && svg("text", { y: spot[1] - y }, text),
    ),
  );
}

/** @param {Point[]} steps */
export const drawTrail = (steps) => svg("polyline", { class: "trail", points: viewport.points(steps) });

/** @template {Sighted} T @param {readonly T[]} fixes @param {DotOptions<T>} options */
export function drawDots(fixes, options) {
  const { chosen, isCrowd, destination } = options;
  const labels = new Labels();
  if (destination) labels.reserve(viewport.toPixels(destination), destination.name);
  const crowd = isCrowd ? fixes.filter((fix) => fix.wsta !== chosen) : [];
  for (const fix of crowd.filter(isPlaced).filter(isOnFloor)) labels.avoid(viewport.toPixels(fix), 3);
  // The chosen one has the first pick of a spot for its label, and is drawn on top.
  const dots = [...fixes]
    .sort((a, b) => Number(b.wsta === chosen) - Number(a.wsta === chosen))
    .flatMap((fix) => drawDot(fix, options, labels));
  setChildren(layers.fixes, dots.reverse());
}

/** One that only the history still has takes a colour after the others. @param {string} wsta */
export function wstaColour(wsta, placeInHistory = 0) {
  const index = now.wstas.findIndex((fix) => fix.wsta === wsta);
  return colour(index < 0 ? now.wstas.length + placeInHistory : index);
}

/**
 * In a survey the labels stay short, to cover fewer RPs.
 * @param {{ withZones?: boolean, destination?: Destination | null, chosen?: string }} options
 */
export function drawFixes({ withZones = false, destination = null, chosen = dropdown("wsta").value } = {}) {
  for (const wsta of trails.keys()) if (!hasWsta(wsta)) trails.delete(wsta);
  drawDots(now.wstas, {
    chosen,
    withZones,
    destination,
    isCrowd: hasManyWstas(),
    colourOf: wstaColour,
    trailOf: extendTrail,
  });
}

export function drawCross() {
  setAttributes(layers.top, { display: now.simulated ? "inline" : "none" });
  if (now.simulated) setAttributes(cross, viewport.at(now.simulated));
}

/** @param {Point | null} spot */
function moveCross(spot) {
  if (!spot || !now.simulated) return;
  previewNow({ simulated: spot });
  drawCross();
  send("move", spot, { subject: "the simulated WSTA" });
}

/** @type {Pick<View, "tap" | "grab" | "nudge">} */
export const crossGestures = {
  tap: moveCross,
  grab: () => moveCross,
  nudge: (_, east, north) => moveCross(now.simulated && { x: now.simulated.x + east, y: now.simulated.y + north }),
};
