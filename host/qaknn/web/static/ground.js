// What lies under everything on the map: the plan, the walls, the metre lines and the gaps in the survey.

import { svg } from "./dom.js";
import { planHere, site } from "./state.js";

/** @import { Viewport } from "./viewport.js" */

const WIDE_GAP_M = 1.5;
const SHADES = 8;

/** @param {Plan} plan */
const depthOf = (plan) => plan.width_m * (plan.aspect ?? 0);

/** @returns {Box} */
export function roomBounds() {
  const { bounds } = site;
  const plan = planHere();
  if (!plan) return bounds;
  const [left, bottom, right, top] = bounds;
  return [
    Math.min(left, plan.x),
    Math.min(bottom, plan.y),
    Math.max(right, plan.x + plan.width_m),
    Math.max(top, plan.y + depthOf(plan)),
  ];
}

/** @param {Viewport} viewport */
export function drawGround(viewport) {
  const { x, y, width_m, depth_m } = site.room;
  const plan = planHere();
  const walls = width_m && depth_m ? svg("rect", { class: "walls", ...viewport.box(x, y, width_m, depth_m) }) : null;
  const picture = plan
    ? svg("image", {
        href: `plans/${encodeURIComponent(plan.name)}`,
        class: "plan",
        ...viewport.box(plan.x, plan.y, plan.width_m, depthOf(plan)),
      })
    : null;
  return [walls, picture, ...drawRules(viewport)].filter((node) => node !== null);
}

/** @param {Viewport} viewport */
function* drawRules(viewport) {
  const [left, bottom, right, top] = viewport.bounds;
  const step = [0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500].find((m) => m * viewport.scale >= 60) ?? 1000;
  const [west, south] = viewport.toPixels({ x: left, y: bottom });
  const [east, north] = viewport.toPixels({ x: right, y: top });
  for (let x = Math.ceil(left / step) * step; x <= right; x += step) {
    const [across] = viewport.toPixels({ x, y: 0 });
    if (!viewport.shows([across, 0])) continue;
    yield svg("path", { class: "rule", d: `M${across} ${north}V${south}` });
    yield svg("text", { class: "tick", x: across, y: Math.min(south + 40, viewport.height - 6) }, `${x} m`);
  }
  for (let y = Math.ceil(bottom / step) * step; y <= top; y += step) {
    const [, down] = viewport.toPixels({ x: 0, y });
    if (!viewport.shows([0, down])) continue;
    yield svg("path", { class: "rule", d: `M${west} ${down}H${east}` });
    yield svg("text", { class: "tick end", x: Math.max(west - 12, 36), y: down + 4 }, `${y} m`);
  }
}

/** @type {WeakMap<Coverage, SVGElement>} */
const drawnGaps = new WeakMap(); // in metres, so that a pan or a zoom only moves it

/** @param {Coverage} coverage */
export const widestGapM = ({ cells }) => Math.max(...cells.map(([, , gap]) => gap));

/** @param {Coverage} coverage */
function shades(coverage) {
  const [width, depth] = coverage.cell_m;
  const widest = Math.max(widestGapM(coverage), WIDE_GAP_M, width); // gaps within a cell would show as stripes
  const outlines = Array.from({ length: SHADES + 1 }, () => "");
  for (const [x, y, gap] of coverage.cells) {
    outlines[Math.floor(SHADES * (gap / widest) ** 2)] +=
      `M${x - width / 2} ${y - depth / 2}h${width}v${depth}h${-width}z`;
  }
  return outlines.map((d, shade) => shade > 0 && svg("path", { d, "fill-opacity": 0.45 * (shade / SHADES) }));
}

/**
 * Amber where the floor is far from any scan.
 * @param {Viewport} viewport @param {Coverage} coverage
 */
export function drawGaps(viewport, coverage) {
  const group = drawnGaps.get(coverage) ?? svg("g", { class: "gap" }, ...shades(coverage));
  drawnGaps.set(coverage, group);
  const { scale } = viewport;
  group.setAttribute("transform", `translate(${viewport.toPixels({ x: 0, y: 0 })}) scale(${scale} ${-scale})`);
  return group;
}
