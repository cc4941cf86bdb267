// Drawing what has a name: zones, RPs and APs.

import { colour, svg } from "./dom.js";
import { isOnFloor, isPlaced, site } from "./state.js";
import { toPoint } from "./viewport.js";

/** @import { Viewport } from "./viewport.js" */

const REACH_PX = 17;
const MOST_ELEMENTS = 400; // more RPs than this in sight are drawn as a crowd, in a few strokes
const NAMED_SPACING_PX = 44;
const SPACING_SAMPLES = 25;
const STACK_STEP_PX = 32;
const ZONE_FONT = "600 12px";
const RING_PX = REACH_PX + 8; // with room for a label's halo
const RING_NAME_PX = 32; // down to the baseline
const ABOVE_PX = 10; // of a label's baseline
const BELOW_PX = 2;
const APART_PX = 2;

const ruler = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));

/** @param {string} text */
function widthOf(text, font = "12px") {
  ruler.font = `${font} system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

/** @param {Box} a @param {Box} b */
const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

// Finds each name a spot where it covers nothing. A box is [left, top, right, bottom] in pixels.
export class Labels {
  /** @type {Box[]} */
  #marks = [];
  /** @type {Box[]} */
  #labels = [];

  /** @param {Pair} pixels @param {number} radius */
  avoid([x, y], radius) {
    this.#marks.push([x - radius, y - radius, x + radius, y + radius]);
  }

  /** No label at all may cover this ring, or the name under it. @param {Pair} pixels */
  reserve([x, y], name = "") {
    const half = widthOf(name) / 2 + APART_PX;
    this.#labels.push([x - RING_PX, y - RING_PX, x + RING_PX, y + RING_PX]);
    if (name) this.#labels.push([x - half, y + REACH_PX, x + half, y + RING_NAME_PX + BELOW_PX]);
  }

  /**
   * Takes the first of `spots` that is free, each the middle of a baseline. One that `matters` may cover a mark.
   * @param {string} text @param {Pair[]} spots @param {{ matters?: boolean, font?: string }} options
   */
  place(text, spots, { matters = false, font } = {}) {
    const half = widthOf(text, font) / 2 + APART_PX;
    /** @type {(spot: Pair) => Box} */
    const boxOf = ([x, y]) => [x - half, y - ABOVE_PX, x + half, y + BELOW_PX];
    /** @type {(taken: Box[]) => (spot: Pair) => boolean} */
    const clearOf = (taken) => (spot) => {
      const box = boxOf(spot);
      return !taken.some((other) => overlap(box, other));
    };
    const free = spots.filter(clearOf(this.#labels));
    const spot = free.find(clearOf(this.#marks)) ?? (matters ? free[0] : undefined);
    if (spot) this.#labels.push(boxOf(spot));
    return spot;
  }
}

/** @param {Rp} rp */
const progressOf = (rp) => (rp.done ? "done" : rp.scans ? "partly" : "waiting");
/** @param {number} value @param {number} least @param {number} most */
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
/** @param {Point} a @param {Point} b */
const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** The usual distance from an RP to its nearest neighbour. @param {Rp[]} rps */
function spacingM(rps) {
  const step = Math.ceil(rps.length / SPACING_SAMPLES);
  const gapOf = (/** @type {Rp} */ rp) =>
    rps.reduce((least, other) => Math.min(least, (rp.x - other.x) ** 2 + (rp.y - other.y) ** 2 || least), Infinity);
  const gaps = rps
    .filter((_, index) => index % step === 0)
    .map(gapOf)
    .sort((a, b) => a - b);
  return Math.sqrt(gaps[gaps.length >> 1] ?? Infinity);
}

/**
 * Among close RPs, a finger means the nearest, whichever element it lands on.
 * @param {Viewport} viewport @param {Point} spot @returns {Item | null}
 */
export function rpNear(viewport, spot) {
  const rps = site.rps.filter((rp) => isOnFloor(rp) && apart(rp, spot) * viewport.scale <= REACH_PX);
  const [nearest] = rps.sort((a, b) => apart(a, spot) - apart(b, spot));
  return nearest ? { kind: "rps", name: nearest.name } : null;
}

/**
 * APs above one another share a spot, so each after the first is drawn a step to the side.
 * @param {Viewport} viewport
 */
function apsHere(viewport) {
  /** @type {Map<string, number>} */
  const stacked = new Map();
  return site.aps
    .filter(isPlaced)
    .filter(isOnFloor)
    .map((ap) => {
      const spot = `${ap.x} ${ap.y}`;
      const earlier = stacked.get(spot) ?? 0;
      stacked.set(spot, earlier + 1);
      const [x, y] = viewport.toPixels(ap);
      return { ap, pixels: /** @type {Pair} */ ([x + STACK_STEP_PX * earlier, y]) };
    });
}

/**
 * Down from the zone's top left corner, as far as the zone reaches.
 * @param {Viewport} viewport @param {string} name @param {Point[]} corners @returns {Pair[]}
 */
function zoneLabelSpots(viewport, name, corners) {
  const [left, top] = viewport.toPixels(corners.reduce((a, b) => (b.x - b.y < a.x - a.y ? b : a)));
  const pixels = corners.map((corner) => viewport.toPixels(corner));
  const width = Math.max(...pixels.map(([x]) => x)) - left;
  const depth = Math.max(...pixels.map(([, y]) => y)) - top;
  const half = widthOf(name, ZONE_FONT) / 2;
  if (half > width) return [];
  const x = left + Math.min(7 + half, width / 2);
  return Array.from({ length: 16 }, (_, step) => 17 + 3 * step)
    .filter((down) => down < depth)
    .map((down) => [x, top + down]);
}

/** @param {{ rp: Rp, pixels: Pair }[]} rps @param {number} radius */
function drawCrowd(rps, radius) {
  return ["done", "partly", "waiting"].map((progress) =>
    svg("path", {
      class: `crowd ${progress}`,
      "stroke-width": 2 * radius,
      d: rps
        .filter(({ rp }) => progressOf(rp) === progress)
        .map(({ pixels: [x, y] }) => `M${(x - radius).toFixed(1)} ${y.toFixed(1)}h${2 * radius}`)
        .join(""),
    }),
  );
}

/** @param {Viewport} viewport @param {View} view */
export function drawItems(viewport, view) {
  const selected = view.selected?.();
  const pickable = view.pickable?.() ?? [];
  /** @param {Item["kind"]} kind @param {string} name */
  const isSelected = (kind, name) => selected?.kind === kind && selected.name === name;
  /**
   * @param {Item["kind"]} kind
   * @param {string} name
   * @param {string} classes
   * @param {Attributes} attributes
   * @param {Child[]} children
   */
  const item = (kind, name, classes, attributes, ...children) =>
    svg(
      "g",
      {
        class: `${classes}${isSelected(kind, name) ? " selected" : ""}`,
        "data-name": name,
        ...(pickable.includes(kind) && { tabindex: 0, role: "button", "aria-label": name, "data-kind": kind }),
        ...attributes,
      },
      ...children,
    );

  const labels = new Labels();
  /** @param {Pair} pixels @param {string} name @param {Pair[]} offsets @param {{ matters: boolean }} [options] */
  const labelAt = ([x, y], name, offsets, options) => {
    const spot = labels.place(
      name,
      offsets.map(([across, down]) => [x + across, y + down]),
      options,
    );
    return spot && svg("text", { x: spot[0] - x, y: spot[1] - y }, name);
  };

  const here = site.rps.filter(isOnFloor);
  const spacingPx = spacingM(here) * viewport.scale;
  const picksRps = pickable.includes("rps");
  const radius = clamp(spacingPx / 5, 0.5, picksRps ? 6 : 3);
  const inSight = here
    .map((rp) => ({ rp, pixels: viewport.toPixels(rp) }))
    .filter(({ pixels }) => here.length <= MOST_ELEMENTS || viewport.shows(pixels, REACH_PX));
  const isCrowd = inSight.length > MOST_ELEMENTS;
  const chosen = inSight.filter(({ rp }) => isSelected("rps", rp.name));
  const single = isCrowd ? chosen : inSight;
  const placedAps = apsHere(viewport);
  for (const { pixels } of placedAps) labels.avoid(pixels, 8);
  for (const { pixels } of single) labels.avoid(pixels, radius);
  for (const spot of view.marks?.() ?? []) labels.avoid(viewport.toPixels(spot), 10);

  for (const { rp, pixels } of chosen) labels.reserve(pixels, rp.name);
  const destination = view.destination?.();
  if (destination) labels.reserve(viewport.toPixels(destination), destination.name);

  const middle = (viewport.bounds[1] + viewport.bounds[3]) / 2;
  const aps = placedAps.map(({ ap, pixels }) => {
    const aside = widthOf(ap.name) / 2 + 12;
    const [outward, inward] = ap.y > middle ? [-13, 21] : [21, -13];
    return item(
      "aps",
      ap.name,
      "ap",
      { transform: `translate(${pixels})` },
      svg("circle", { class: "reach", r: REACH_PX }),
      svg("path", { d: "M0 -8L8 6H-8Z" }),
      labelAt(
        pixels,
        ap.name,
        [
          [0, outward],
          [0, inward],
          [-aside, outward],
          [aside, outward],
          [aside, 4],
          [-aside, 4],
        ],
        { matters: true },
      ),
    );
  });

  const zones = site.zones.filter(isOnFloor).map(({ name, polygon }, index) => {
    const corners = polygon.map(toPoint);
    const spot = labels.place(name, zoneLabelSpots(viewport, name, corners), { matters: true, font: ZONE_FONT });
    return item(
      "zones",
      name,
      "zone",
      { style: colour(index + 1) },
      svg("polygon", { points: viewport.points(corners) }),
      svg("text", spot ? { x: spot[0] - widthOf(name, ZONE_FONT) / 2, y: spot[1] } : { display: "none" }, name),
    );
  });

  const namesRps = picksRps && spacingPx >= NAMED_SPACING_PX;
  const rps = single.map(({ rp, pixels }) =>
    item(
      "rps",
      rp.name,
      `rp ${progressOf(rp)}`,
      { transform: `translate(${pixels})` },
      svg("circle", { class: "reach", r: isSelected("rps", rp.name) ? REACH_PX : clamp(spacingPx / 2, 3, REACH_PX) }),
      svg("circle", { class: "dot", r: radius }),
      isSelected("rps", rp.name)
        ? svg("text", { y: RING_NAME_PX }, rp.name)
        : namesRps && labelAt(pixels, rp.name, [[0, 20]]),
    ),
  );

  return [...zones, ...(isCrowd ? drawCrowd(inSight, radius) : []), ...rps, ...aps];
}
