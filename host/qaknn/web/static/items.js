// Drawing what has a name: zones, RPs and APs.

import { colour, svg } from "./dom.js";
import { Labels, widthOf } from "./labels.js";
import { points } from "./room.js";
import { isOnFloor, state } from "./server.js";

const REACH_PX = 17;
const MOST_ELEMENTS = 400; // more RPs than this in sight are drawn as a crowd, in a few strokes
const NAMED_SPACING_PX = 44;
const SPACING_SAMPLES = 25;
const STACK_STEP_PX = 32;
const ZONE_WEIGHT = 600;

const progressOf = (rp) => (rp.done ? "done" : rp.scans ? "partly" : "waiting");
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

// The usual distance from an RP to its nearest neighbour.
function spacingM(rps) {
  const step = Math.ceil(rps.length / SPACING_SAMPLES);
  const gapOf = (rp) => rps.reduce((least, other) => Math.min(least, (rp.x - other.x) ** 2 + (rp.y - other.y) ** 2 || least), Infinity);
  const gaps = rps.filter((_, index) => index % step === 0).map(gapOf).sort((a, b) => a - b);
  return Math.sqrt(gaps[gaps.length >> 1] ?? Infinity);
}

// Among close RPs, a finger means the nearest, whichever element it lands on.
export function rpNear(viewport, spot) {
  const rps = state.site.rps.filter((rp) => isOnFloor(rp) && apart(rp, spot) * viewport.scale <= REACH_PX);
  const [nearest] = rps.sort((a, b) => apart(a, spot) - apart(b, spot));
  return nearest && { kind: "rps", name: nearest.name };
}

// APs above one another share a spot, so each after the first is drawn a step to the side.
function apsHere(viewport) {
  const stacked = new Map();
  return state.site.aps.filter((ap) => ap.x !== null && isOnFloor(ap)).map((ap) => {
    const spot = `${ap.x} ${ap.y}`;
    const [x, y] = viewport.toPixels(ap);
    stacked.set(spot, (stacked.get(spot) ?? -1) + 1);
    return { ap, pixels: [x + STACK_STEP_PX * stacked.get(spot), y] };
  });
}

// Down from the zone's top left corner, as far as the zone reaches.
function zoneLabelSpots(viewport, name, corners) {
  const [left, top] = viewport.toPixels(corners.reduce((a, b) => (b.x - b.y < a.x - a.y ? b : a)));
  const pixels = corners.map((corner) => viewport.toPixels(corner));
  const width = Math.max(...pixels.map(([x]) => x)) - left;
  const depth = Math.max(...pixels.map(([, y]) => y)) - top;
  const half = widthOf(name, ZONE_WEIGHT) / 2;
  if (half > width) return [];
  const x = left + Math.min(7 + half, width / 2);
  return Array.from({ length: 16 }, (_, step) => 17 + 3 * step).filter((down) => down < depth).map((down) => [x, top + down]);
}

function drawCrowd(rps, radius) {
  return ["done", "partly", "waiting"].map((progress) => svg("path", {
    class: `crowd ${progress}`,
    "stroke-width": 2 * radius,
    d: rps.filter(({ rp }) => progressOf(rp) === progress).map(({ pixels: [x, y] }) => `M${(x - radius).toFixed(1)} ${y.toFixed(1)}h${2 * radius}`).join(""),
  }));
}

// `view.pickable` lists the kinds that can be chosen, and `view.selected` is the one that is.
export function drawItems(viewport, view) {
  const { selected, pickable } = view;
  const isSelected = (kind, name) => selected?.kind === kind && selected.name === name;
  const item = (kind, name, classes, attributes, ...children) => svg("g", {
    class: `${classes}${isSelected(kind, name) ? " selected" : ""}`,
    "data-name": name,
    ...(pickable.includes(kind) && { tabindex: 0, role: "button", "aria-label": name, "data-kind": kind }),
    ...attributes,
  }, ...children);

  const labels = new Labels();
  const labelAt = ([x, y], name, offsets, options) => {
    const spot = labels.place(name, offsets.map(([across, down]) => [x + across, y + down]), options);
    return spot && svg("text", { x: spot[0] - x, y: spot[1] - y }, name);
  };

  const here = state.site.rps.filter(isOnFloor);
  const spacingPx = spacingM(here) * viewport.scale;
  const picksRps = pickable.includes("rps");
  const radius = clamp(spacingPx / 5, 0.5, picksRps ? 6 : 3);
  const inSight = here.map((rp) => ({ rp, pixels: viewport.toPixels(rp) }))
    .filter(({ pixels }) => here.length <= MOST_ELEMENTS || viewport.shows(pixels, REACH_PX));
  const isCrowd = inSight.length > MOST_ELEMENTS;
  const chosen = inSight.filter(({ rp }) => isSelected("rps", rp.name));
  const single = isCrowd ? chosen : inSight;
  const placedAps = apsHere(viewport);
  for (const { pixels } of placedAps) labels.avoid(pixels, 8);
  for (const { pixels } of single) labels.avoid(pixels, radius);
  for (const spot of view.marks?.() ?? []) labels.avoid(viewport.toPixels(spot), 10);

  // The labels that matter most choose first.
  const chosenLabels = new Map(chosen.map(({ rp, pixels }) => [rp, labelAt(pixels, rp.name, [[0, 32]], { matters: true })]));

  const middle = (viewport.bounds[1] + viewport.bounds[3]) / 2;
  const aps = placedAps.map(({ ap, pixels }) => {
    const aside = widthOf(ap.name) / 2 + 12;
    const [outward, inward] = ap.y > middle ? [-13, 21] : [21, -13];
    return item("aps", ap.name, "ap", { transform: `translate(${pixels})` },
      svg("circle", { class: "reach", r: REACH_PX }),
      svg("path", { d: "M0 -8L8 6H-8Z" }),
      labelAt(pixels, ap.name, [[0, outward], [0, inward], [aside, 4], [-aside, 4]], { matters: true }));
  });

  const zones = state.site.zones.filter(isOnFloor).map(({ name, polygon }, index) => {
    const corners = polygon.map(([x, y]) => ({ x, y }));
    const spot = labels.place(name, zoneLabelSpots(viewport, name, corners), { matters: true, weight: ZONE_WEIGHT });
    return item("zones", name, "zone", { style: colour(index + 1) },
      svg("polygon", { points: points(viewport, corners) }),
      svg("text", spot ? { x: spot[0] - widthOf(name, ZONE_WEIGHT) / 2, y: spot[1] } : { display: "none" }, name));
  });

  const namesRps = picksRps && spacingPx >= NAMED_SPACING_PX;
  const rps = single.map(({ rp, pixels }) =>
    item("rps", rp.name, `rp ${progressOf(rp)}`, { transform: `translate(${pixels})` },
      svg("circle", { class: "reach", r: chosenLabels.has(rp) ? REACH_PX : clamp(spacingPx / 2, 3, REACH_PX) }),
      svg("circle", { class: "dot", r: radius }),
      chosenLabels.get(rp) ?? (namesRps && labelAt(pixels, rp.name, [[0, 20]]))));

  return [...zones, ...(isCrowd ? drawCrowd(inSight, radius) : []), ...rps, ...aps];
}
