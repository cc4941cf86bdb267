// The map: layers, and passing taps, drags and keys on to the view that is open.

import { byId, setOptions, svg } from "./dom.js";
import { drawGround, drawItems, roomBounds } from "./room.js";
import { floors, state } from "./state.js";
import { Viewport } from "./viewport.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const element = byId("map");
export const layers = { ground: svg("g"), under: svg("g"), items: svg("g"), over: svg("g"), top: svg("g") };
element.append(...Object.values(layers));
let view = null;

function itemOf(target) {
  const node = target.closest("[data-kind]");
  return node && { kind: node.dataset.kind, name: node.dataset.name };
}

export const viewport = new Viewport(element, {
  redraw,
  tap: (spot, target) => view.tap(spot, itemOf(target)),
  grab: (target) => itemOf(target) && view.grab?.(itemOf(target)),
});

export function open(name, opened) {
  element.dataset.view = name;
  view = opened;
  redraw();
}

export function showFloor(floor) {
  state.floor = floor;
  redraw();
}

export function redraw() {
  if (!state.site || !view || !viewport.width) return;
  const focused = element.contains(document.activeElement) && itemOf(document.activeElement);
  state.floor ??= floors()[0] ?? null;
  setOptions(byId("floor"), floors(), (floor) => `Floor ${floor}`);
  Object.assign(byId("floor"), { value: state.floor, hidden: floors().length < 2 });
  viewport.bounds = roomBounds();
  layers.ground.replaceChildren(...drawGround(viewport));
  for (const layer of [layers.under, layers.over]) layer.replaceChildren();
  layers.top.setAttribute("display", "none");
  view.draw();
  layers.items.replaceChildren(...drawItems(viewport, view));
  view.update();
  if (focused) {
    [...layers.items.children]
      .find(({ dataset }) => dataset.kind === focused.kind && dataset.name === focused.name)
      ?.focus();
  }
}

element.addEventListener("keydown", (event) => {
  const [item, arrow] = [itemOf(event.target), ARROWS[event.key]];
  if (!item || !(arrow || event.key === "Enter" || event.key === " ")) return;
  event.preventDefault();
  if (arrow) view.nudge?.(item, ...arrow.map((way) => way * (event.shiftKey ? 0.5 : 0.1)));
  else view.tap(null, item);
});
byId("floor").onchange = (event) => showFloor(floors()[event.target.selectedIndex]);
byId("zoom-in").onclick = () => viewport.zoomBy(1.5);
byId("zoom-out").onclick = () => viewport.zoomBy(1 / 1.5);
