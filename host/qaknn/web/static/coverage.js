// Amber where the floor is far from any scan.

import { svg } from "./dom.js";

const WIDE_GAP_M = 1.5;
const SHADES = 8;

const drawn = new WeakMap(); // in metres, so that a pan or a zoom only moves it

export const widestGapM = ({ cells }) => Math.max(...cells.map(([, , gap]) => gap));

function shades(coverage) {
  const [width, depth] = coverage.cell_m;
  const widest = Math.max(widestGapM(coverage), WIDE_GAP_M, width); // gaps within a cell would show as stripes
  const outlines = Array(SHADES + 1).fill("");
  for (const [x, y, gap] of coverage.cells) {
    outlines[Math.floor(SHADES * (gap / widest) ** 2)] += `M${x - width / 2} ${y - depth / 2}h${width}v${depth}h${-width}z`;
  }
  return outlines.map((d, shade) => shade > 0 && svg("path", { d, "fill-opacity": 0.45 * (shade / SHADES) }));
}

export function drawGaps(viewport, coverage) {
  if (!drawn.has(coverage)) drawn.set(coverage, svg("g", { class: "gap" }, shades(coverage)));
  const { scale } = viewport;
  drawn.get(coverage).setAttribute("transform", `translate(${viewport.toPixels({ x: 0, y: 0 })}) scale(${scale} ${-scale})`);
  return drawn.get(coverage);
}
