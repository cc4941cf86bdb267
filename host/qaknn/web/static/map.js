// The map: layers, and passing taps, drags and keys on to the view that is open.

import { byId, dropdown, onClick, setOptions, svg } from "./dom.js";
import { drawGround, roomBounds } from "./ground.js";
import { drawItems, rpNear } from "./items.js";
import { chooseFloor, isLoaded, shownFloor, site } from "./state.js";
import { Viewport } from "./viewport.js";

/** @type {Record<string, Pair>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const element = byId("map", SVGSVGElement);
const floorChoice = dropdown("floor");
export const layers = {
  ground: svg("g"),
  under: svg("g"),
  items: svg("g"),
  over: svg("g"),
  fixes: svg("g"),
  votes: svg("g"),
  top: svg("g"),
};
element.append(...Object.values(layers));

/** @type {View | undefined} */
let view;
let entering = false; // the view has been opened, and not yet drawn

/** @param {EventTarget | null} target */
function itemOf(target) {
  const node = target instanceof Element && target.closest("[data-kind]");
  return node instanceof SVGElement ? /** @type {Item} */ ({ kind: node.dataset.kind, name: node.dataset.name }) : null;
}

/** @param {Point} spot @param {Element} target */
function tappedItem(spot, target) {
  const item = itemOf(target);
  const mayMeanAnRp = view?.pickable?.().includes("rps") && (!item || item.kind === "rps" || item.kind === "zones");
  return (mayMeanAnRp && rpNear(viewport, spot)) || item;
}

/** @type {Viewport} */
export const viewport = new Viewport(element, {
  redraw,
  tap: (spot, target) => view?.tap?.(spot, tappedItem(spot, target)),
  grab(spot, target) {
    const item = itemOf(target);
    return (item && view?.grab?.(item, spot)) ?? null;
  },
});

/** @param {string} name @param {View} opened */
export function openView(name, opened) {
  element.dataset.view = name;
  view?.leave?.();
  view = opened;
  entering = true;
  redraw();
}

/** @param {Floor} floor */
export function showFloor(floor) {
  chooseFloor(floor);
  redraw();
}

export function redraw() {
  if (!isLoaded() || !view) return;
  const needsMap = view.needsMap?.() ?? true;
  document.body.classList.toggle("no-map", !needsMap);
  if (needsMap && !viewport.width) return; // it is drawn once it has a size
  const focused = element.contains(document.activeElement) && itemOf(document.activeElement);
  if (entering) view.enter?.();
  entering = false;
  const { floors } = site;
  setOptions(floorChoice, floors, (floor) => `Floor ${floor}`);
  floorChoice.value = String(shownFloor());
  floorChoice.hidden = floors.length < 2;
  floorChoice.disabled = false;
  viewport.bounds = roomBounds();
  layers.ground.replaceChildren(...drawGround(viewport));
  for (const layer of [layers.under, layers.over, layers.votes, layers.fixes]) layer.replaceChildren();
  layers.top.setAttribute("display", "none");
  view.draw();
  layers.items.replaceChildren(...(needsMap ? drawItems(viewport, view) : []), ...(view.handles?.() ?? []));
  view.update?.();
  if (focused) focusItem(focused);
}

/** @param {string} selector */
export const drawnItems = (selector) => /** @type {SVGElement[]} */ ([...layers.items.querySelectorAll(selector)]);

/** @param {Point} spot */
export const drawPin = (spot, radius = 17) => svg("circle", { class: "pin", r: radius, ...viewport.at(spot) });

/** @param {Item} item */
export function focusItem({ kind, name }) {
  drawnItems("[data-kind]")
    .find(({ dataset }) => dataset.kind === kind && dataset.name === name)
    ?.focus();
}

element.addEventListener("keydown", (event) => {
  const item = itemOf(event.target);
  if (!item) return;
  const arrow = ARROWS[event.key];
  if (arrow) {
    const stepM = event.shiftKey ? 0.5 : 0.1;
    const [east, north] = arrow;
    view?.nudge?.(item, east * stepM, north * stepM);
  } else if (event.key === "Enter" || event.key === " ") {
    view?.tap?.(null, item);
  } else if (event.key === "Delete" || event.key === "Backspace") {
    view?.erase?.(item);
  } else {
    return;
  }
  event.preventDefault();
});
floorChoice.onchange = () => showFloor(site.floors[floorChoice.selectedIndex] ?? null);
onClick("zoom-in", () => viewport.zoomBy(1.5));
onClick("zoom-out", () => viewport.zoomBy(1 / 1.5));
