// The map: layers, and passing taps, drags and keys on to the view that is open.

import { byId, setOptions, svg } from "./dom.js";
import { drawItems, rpNear } from "./items.js";
import { drawGround, roomBounds } from "./room.js";
import { state } from "./server.js";
import { Viewport } from "./viewport.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const element = byId("map");
const LAYER_NAMES = ["ground", "under", "items", "over", "fixes", "top"];
export const layers = Object.fromEntries(LAYER_NAMES.map((name) => [name, svg("g")]));
element.append(...Object.values(layers));
let view = null;
let entering = false; // the view has been opened, and not yet drawn

function itemOf(target) {
  const node = target.closest("[data-kind]");
  return node && { kind: node.dataset.kind, name: node.dataset.name };
}

function tappedItem(spot, target) {
  const item = itemOf(target);
  const mayMeanAnRp = view.pickable.includes("rps") && (!item || item.kind === "rps" || item.kind === "zones");
  return (mayMeanAnRp && rpNear(viewport, spot)) || item;
}

export const viewport = new Viewport(element, {
  redraw,
  tap: (spot, target) => view.tap(spot, tappedItem(spot, target)),
  grab: (target) => itemOf(target) && view.grab?.(itemOf(target)),
});

export function open(name, opened) {
  element.dataset.view = name;
  view = opened;
  entering = true;
  redraw();
}

export function showFloor(floor) {
  state.wantedFloor = floor;
  redraw();
}

export function redraw() {
  if (!state.site || !view) return;
  const needsMap = view.needsMap?.() ?? true;
  document.body.classList.toggle("no-map", !needsMap);
  if (needsMap && !viewport.width) return; // it is drawn once it has a size
  const focused = element.contains(document.activeElement) && itemOf(document.activeElement);
  if (entering) view.enter?.();
  entering = false;
  const { floors } = state.site;
  setOptions(byId("floor"), floors, (floor) => `Floor ${floor}`);
  byId("floor").value = state.floor;
  byId("floor").hidden = floors.length < 2;
  byId("floor").disabled = false;
  viewport.bounds = roomBounds();
  layers.ground.replaceChildren(...drawGround(viewport));
  for (const layer of [layers.under, layers.over, layers.fixes]) layer.replaceChildren();
  layers.top.setAttribute("display", "none");
  view.draw();
  layers.items.replaceChildren(...(needsMap ? drawItems(viewport, view) : []), ...(view.handles?.() ?? []));
  view.update();
  if (focused) focus(focused);
}

export function focus({ kind, name }) {
  [...layers.items.children].find(({ dataset }) => dataset.kind === kind && dataset.name === name)?.focus();
}

element.addEventListener("keydown", (event) => {
  const item = itemOf(event.target);
  if (!item) return;
  if (event.key in ARROWS) {
    const stepM = event.shiftKey ? 0.5 : 0.1;
    const [east, north] = ARROWS[event.key];
    view.nudge?.(item, east * stepM, north * stepM);
  } else if (event.key === "Enter" || event.key === " ") {
    view.tap(null, item);
  } else if (event.key === "Delete" || event.key === "Backspace") {
    view.erase?.(item);
  } else {
    return;
  }
  event.preventDefault();
});
byId("floor").onchange = (event) => showFloor(state.site.floors[event.target.selectedIndex]);
byId("zoom-in").onclick = () => viewport.zoomBy(1.5);
byId("zoom-out").onclick = () => viewport.zoomBy(1 / 1.5);
