// A walk: its route, the button that is tapped at each corner, and the walks that are stored.

import { isBusy, order, ring, showButtons, showOutlook, showWstaChoice } from "./capture.js";
import { byId, counted, html, place, setChildren, setText, svg } from "./dom.js";
import { drawCross, drawFixes } from "./live.js";
import { layers, redraw, showFloor, viewport } from "./map.js";
import { at, points } from "./room.js";
import { ask, edit, isOnFloor, send, state } from "./server.js";

let drawn = null; // the user's own route, as { floor, corners }. Without one, the suggestion holds.
let suggested = { key: null, corners: [] };
let shownStep = null; // of the walk, as it was last drawn

const spots = (pairs) => pairs.map(([x, y]) => ({ x, y }));
const underWay = () => (state.now.walk?.running ? state.now.walk : null);
const isDrawing = () => drawn !== null && drawn.floor === state.floor;
const route = () => underWay()?.route ?? (isDrawing() ? drawn : suggested).corners;
const step = () => underWay()?.next_corner ?? null;
const stepKey = () => `${step()} ${underWay()?.moving}`;
const isAtTheEnd = () => step() === route().length;

const lengthM = (corners) =>
  corners.slice(1).reduce((sum, [x, y], index) => sum + Math.hypot(x - corners[index][0], y - corners[index][1]), 0);

async function fetchSuggestion() {
  const key = `${state.now.revision} ${state.floor}`;
  if (key === suggested.key) return;
  const { floor } = state;
  suggested = { key, floor, corners: floor === suggested.floor ? suggested.corners : [] };
  const answer = await ask(`route?floor=${encodeURIComponent(floor ?? "")}`)
    .then((corners) => ({ corners }), ({ message }) => ({ corners: [], refusal: message }));
  if (key !== suggested.key) return;
  Object.assign(suggested, answer);
  redraw();
}

function setRoute(corners) {
  drawn = corners && { floor: state.floor, corners };
  redraw();
}

function addCorner(spot) {
  if (spot && isDrawing() && !underWay()) setRoute([...drawn.corners, [spot.x, spot.y]]);
}

function drawRoute() {
  const corners = spots(route());
  const next = step() ?? 0;
  const marks = corners.map((corner, index) => {
    const kind = index < next ? "passed" : index === next ? "next" : "";
    return svg("g", { class: `turn ${kind}`, ...at(viewport, corner) },
      svg("circle", { r: index === next ? 13 : 9 }),
      svg("text", { y: 4 }, index + 1));
  });
  layers.over.append(
    svg("polyline", { class: "draft", points: points(viewport, corners) }),
    svg("polyline", { class: "walked", points: points(viewport, corners.slice(0, next)) }),
    ...marks.filter((_, index) => index !== next).reverse(),
    ...marks.slice(next, next + 1), // on top, where the route comes back to a spot
  );
}

function drawCard() {
  const corners = route();
  const size = `${corners.length} corners, ${lengthM(corners).toFixed(0)} m`;
  const next = step();
  if (isAtTheEnd()) {
    setText("walk-title", "That was the last corner");
    setText("walk-detail", "Finish, and the map learns from the walk.");
    setText("corner", "Finish");
  } else if (next !== null) {
    setText("walk-title", `${underWay().moving ? "Walk to" : "Stand at"} corner ${next + 1} of ${corners.length}`);
    setText("walk-detail", place(spots(corners)[next]));
    setText("corner", `I am at corner ${next + 1}`);
  } else if (isDrawing()) {
    setText("walk-title", "Your own route");
    setText("walk-detail", `Tap its corners on the map, in order.${corners.length > 1 ? ` ${size}.` : ""}`);
  } else {
    setText("walk-title", suggested.refusal ? "No route to suggest" : "The suggested route");
    setText("walk-detail", corners.length ? `${size}. Walk slowly and evenly, and tap at each corner.` : suggested.refusal ?? "");
  }
}

export const drawWalks = () => state.site.walks.flatMap((each) => each.parts.filter(isOnFloor))
  .map((part) => svg("polyline", { class: "walk", points: points(viewport, spots(part.path)) }));

function listWalks() {
  byId("stored-walks").hidden = !state.site.walks.length;
  setChildren(byId("walks"), state.site.walks.map(({ name, scans, parts: [{ floor }] }) =>
    html("div", { class: "row" },
      html("p", {}, `${name}: ${counted(scans, "scan")}${floor === null ? "" : `, floor ${floor}`}`),
      html("button", { value: name, "aria-label": `Drop ${name}` }, "Drop"))));
}

function walkNews({ running, saved, trouble, stored, moving, paused, scanning }) {
  if (trouble) return trouble;
  if (running && !scanning) return "Waiting for the first scan.";
  if (running && paused) return "Paused. Resume where you stopped.";
  if (running) return moving || saved ? `${counted(saved, "scan")} saved.` : "Tap as you set off.";
  if (!saved) return "The walk ended before any scan was saved.";
  return stored ? `The walk is stored, with ${counted(saved, "scan")}.` : "";
}

byId("begin-walk").onclick = () => order("walk/begin", { route: route(), floor: state.floor });
byId("corner").onclick = () => {
  navigator.vibrate?.(40);
  if (isAtTheEnd()) send("walk/stop");
  else send("walk/corner", { index: step() });
};
byId("take-back").onclick = () => send("walk/back");
byId("pause").onclick = () => send(underWay().paused ? "walk/resume" : "walk/pause");
byId("leg-again").onclick = () => send("walk/again");
byId("skip-leg").onclick = () => send("walk/skip");
byId("end-walk").onclick = () => send("walk/stop");
byId("draw-route").onclick = () => setRoute([]);
byId("remove-corner").onclick = () => setRoute(drawn.corners.slice(0, -1));
byId("suggest-route").onclick = () => setRoute(null);
byId("walks").onclick = ({ target }) => target.value && edit("drop_walk", { name: target.value });
byId("typed-corner").onsubmit = (event) => {
  event.preventDefault();
  const { east, north } = event.target.elements;
  addCorner({ x: east.valueAsNumber, y: north.valueAsNumber });
};

export const walk = {
  pickable: [],
  tap: addCorner,
  marks: () => spots(route()),

  draw() {
    shownStep = stepKey();
    fetchSuggestion();
    layers.under.append(...drawWalks());
    drawRoute();
    drawCard();
    listWalks();
  },

  update() {
    const last = state.now.walk;
    const running = Boolean(underWay());
    if (running && !isOnFloor(last) && state.site.floors.includes(last.floor)) return showFloor(last.floor);
    if (stepKey() !== shownStep) {
      if (!running) ring(!last?.trouble);
      return redraw();
    }
    const drawing = !running && isDrawing();
    byId("begin-walk").disabled = !running && (isBusy() || route().length < 2);
    showButtons({
      "corner": running,
      "begin-walk": !running,
      "take-back": running && last.next_corner > 0,
      "pause": running && last.moving,
      "end-walk": running && !last.done,
      "leg-again": running && last.moving,
      "skip-leg": running && !last.done,
      "draw-route": !running && !drawing,
      "remove-corner": drawing && route().length > 0,
      "suggest-route": drawing,
    });
    setText("pause", last?.paused ? "Resume" : "Pause");
    setText("skip-leg", last?.moving ? "Skip this leg" : "Skip this corner");
    byId("typed-corner").hidden = !drawing;
    byId("floor").disabled = running;
    setText("walk-note", last ? walkNews(last) : "");
    showOutlook("walk-outlook");
    showWstaChoice();
    if (running) drawCross();
    else drawFixes(); // on the way, a dot would be taken for the next corner
  },
};
