// Fixes on the map: each WSTA's dot and trail, and the cross that moves the demo's WSTA.

import { colour, setAttributes, setChildren, svg } from "./dom.js";
import { Labels } from "./items.js";
import { layers, viewport } from "./map.js";
import { send } from "./server.js";
import { hasWsta, isOnFloor, isPlaced, now, previewNow } from "./state.js";

const LABEL_OFFSETS_PX = [-16, 26, -32, 42, -48];
const TRAIL_MS = 8000;
const SMOOTHING_MS = 600; // to either side of a step, so that a trail shows the way taken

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

/** @param {Fix} fix */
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

/** @param {Fix} fix @param {number} index @param {boolean} withZone @param {Labels} labels */
function drawFix(fix, index, withZone, labels) {
  if (!isPlaced(fix) || !isOnFloor(fix)) return [];
  const label = withZone && fix.zone !== null ? `${fix.wsta} in ${fix.zone}` : fix.wsta;
  const text = fix.status === "ok" ? label : `${label}?`;
  const [x, y] = viewport.toPixels(fix);
  const spots = LABEL_OFFSETS_PX.map((down) => /** @type {Pair} */ ([x, y + down]));
  const spot = labels.place(text, spots, { font: "600 13px" });
  return svg(
    "g",
    { class: `fix ${statusClass(fix)}`, style: colour(index) },
    svg("polyline", { class: "trail", points: viewport.points(extendTrail(fix)) }),
    svg(
      "g",
      viewport.at(fix),
      svg("circle", { class: "radius", r: (fix.radius_m ?? 0) * viewport.scale }),
      svg("circle", { class: "dot", r: 9 }),
      spot && svg("text", { y: spot[1] - y }, text),
    ),
  );
}

/**
 * In a survey the labels stay short, to cover fewer RPs.
 * @param {{ withZones?: boolean, destination?: Destination | null }} options
 */
export function drawFixes({ withZones = false, destination } = {}) {
  const labels = new Labels();
  if (destination) labels.reserve(viewport.toPixels(destination), destination.name);
  for (const wsta of trails.keys()) if (!hasWsta(wsta)) trails.delete(wsta);
  const dots = now.wstas.flatMap((fix, index) => drawFix(fix, index, withZones, labels));
  setChildren(layers.fixes, dots);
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
