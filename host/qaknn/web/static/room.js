// Drawing the room: plan, walls, metre lines, zones, RPs and APs.

import { colour, svg } from "./dom.js";
import { isOnFloor, planHere, state } from "./server.js";

const MOST_LABELS = 60;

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
      opacity: 0.75,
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
    yield svg("path", { class: "rule", d: `M${across} ${north}V${south}` });
    yield svg("text", { class: "tick", x: across, y: Math.min(south + 40, viewport.height - 6) }, `${x} m`);
  }
  for (let y = Math.ceil(bottom / step) * step; y <= top; y += step) {
    const [, down] = viewport.toPixels({ x: 0, y });
    yield svg("path", { class: "rule", d: `M${west} ${down}H${east}` });
    yield svg("text", { class: "tick end", x: Math.max(west - 10, 36), y: down + 4 }, `${y} m`);
  }
}

// `view.pickable` lists the kinds that can be chosen, and `view.selected` is the one that is.
export function drawItems(viewport, view) {
  const item = (kind, name, classes, attributes, ...children) => {
    const selected = view.selected?.kind === kind && view.selected.name === name;
    const control = { tabindex: 0, role: "button", "aria-label": name, "data-kind": kind };
    return svg("g", {
      class: `${classes}${selected ? " selected" : ""}`,
      "data-name": name,
      ...(view.pickable.includes(kind) && control),
      ...attributes,
    }, ...children);
  };
  const reach = () => svg("circle", { class: "reach", r: 17 });

  const zones = state.site.zones.filter(isOnFloor).map((zone, index) => {
    const corners = zone.polygon.map(([x, y]) => ({ x, y }));
    const [x, y] = viewport.toPixels(corners.reduce((a, b) => (b.x - b.y < a.x - a.y ? b : a)));
    return item("zones", zone.name, "zone", { style: colour(index + 1) },
      svg("polygon", { points: points(viewport, corners) }),
      svg("text", { x: x + 7, y: y + 17 }, zone.name));
  });

  const here = state.site.rps.filter(isOnFloor);
  const labelled = view.pickable.includes("rps") && here.length <= MOST_LABELS * viewport.zoom ** 2;
  const rps = here.map((rp) =>
    item("rps", rp.name, `rp ${rp.done ? "done" : rp.scans ? "partly" : ""}`, at(viewport, rp),
      reach(),
      svg("circle", { class: "dot", r: labelled ? 6 : 3 }),
      labelled && svg("text", { y: view.selected?.name === rp.name ? 32 : 21 }, rp.name)));

  // APs above one another share a spot, so each after the first is drawn a step to the side.
  const stacked = new Map();
  const middle = (viewport.bounds[1] + viewport.bounds[3]) / 2;
  const aps = state.site.aps.filter((ap) => ap.x !== null && isOnFloor(ap)).map((ap) => {
    const spot = `${ap.x} ${ap.y}`;
    const [x, y] = viewport.toPixels(ap);
    stacked.set(spot, (stacked.get(spot) ?? -1) + 1);
    return item("aps", ap.name, "ap", { transform: `translate(${x + 30 * stacked.get(spot)} ${y})` },
      reach(),
      svg("path", { d: "M0 -8L8 6H-8Z" }),
      svg("text", { y: ap.y > middle ? -13 : 21 }, ap.name));
  });
  return [...zones, ...rps, ...aps];
}
