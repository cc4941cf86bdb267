// Drawing the room: plan, walls and metre lines.

import { svg } from "./dom.js";
import { planHere, state } from "./server.js";

export function roomBounds() {
  const { bounds } = state.site;
  const plan = planHere();
  if (!plan) return bounds;
  const edges = [plan.x, plan.y, plan.x + plan.width_m, plan.y + plan.width_m * plan.aspect];
  return bounds.map((edge, index) => (index < 2 ? Math.min : Math.max)(edge, edges[index]));
}

export const at = (viewport, spot) => ({ transform: `translate(${viewport.toPixels(spot)})` });

export const points = (viewport, spots) => spots.map((spot) => viewport.toPixels(spot)).join(" ");

export function box(viewport, x, y, width, depth) {
  const [left, top] = viewport.toPixels({ x, y: y + depth });
  return { x: left, y: top, width: width * viewport.scale, height: depth * viewport.scale };
}

export function drawGround(viewport) {
  const { width_m, depth_m } = state.site.room;
  const plan = planHere();
  return [
    width_m && depth_m && svg("rect", { class: "walls", ...box(viewport, 0, 0, width_m, depth_m) }),
    plan && svg("image", {
      href: `plans/${encodeURIComponent(plan.name)}`,
      class: "plan",
      ...box(viewport, plan.x, plan.y, plan.width_m, plan.width_m * plan.aspect),
    }),
    ...drawRules(viewport),
  ].filter(Boolean);
}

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
