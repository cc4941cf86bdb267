// A walk: its route, the button that is tapped at each corner, and the walks that are stored.

import { beep, showExpectedError, showWstaChoice, startSession } from "./capture.js";
import {
  byId,
  counted,
  formatPoint,
  html,
  messageOf,
  onChoice,
  onClick,
  setChildren,
  setDisabled,
  setText,
  showButtons,
  svg,
} from "./dom.js";
import { drawCross, drawFixes } from "./fixes.js";
import { inputOf, onSubmit } from "./forms.js";
import { layers, redraw, showFloor, viewport } from "./map.js";
import { edit, floorQuery, getJson, send } from "./server.js";
import { isBusy, isOnFloor, now, shownFloor, site } from "./state.js";
import { toPoint } from "./viewport.js";

/** @type {{ floor: Floor, corners: readonly Pair[] } | null} */
let drawn = null; // the user's own route. Without one, the suggestion holds.
/** @type {{ key: string, floor: Floor, corners: readonly Pair[], refusal?: string }} */
let suggested = { key: "", floor: null, corners: [] };
let shownStep = ""; // of the walk, as it was last drawn

const underWay = () => (now.walk?.running ? now.walk : null);
const ownRoute = () => (drawn?.floor === shownFloor() ? drawn.corners : null);
const isDrawing = () => ownRoute() !== null;
const route = () => underWay()?.route ?? ownRoute() ?? suggested.corners;
const step = () => underWay()?.next_corner ?? null;
const stepKey = () => `${step()} ${underWay()?.moving}`;
const isAtTheEnd = () => step() === route().length;

/** @param {readonly Pair[]} corners */
function lengthM(corners) {
  const legs = corners.map(([x, y], index) => {
    const [fromX, fromY] = corners[index - 1] ?? [x, y];
    return Math.hypot(x - fromX, y - fromY);
  });
  return legs.reduce((sum, leg) => sum + leg, 0);
}

async function fetchSuggestion() {
  const key = `${now.revision} ${shownFloor()}`;
  if (key === suggested.key) return;
  const floor = shownFloor();
  suggested = { key, floor, corners: floor === suggested.floor ? suggested.corners : [] };
  const answer = await getJson("route", floorQuery()).then(
    (corners) => ({ corners }),
    (error) => ({ corners: [], refusal: messageOf(error) }),
  );
  if (key !== suggested.key) return;
  Object.assign(suggested, answer);
  redraw();
}

/** @param {readonly Pair[] | null} corners */
function setRoute(corners) {
  drawn = corners && { floor: shownFloor(), corners };
  redraw();
}

/** @param {Point | null} spot */
function addCorner(spot) {
  if (spot && isDrawing() && !underWay()) setRoute([...route(), [spot.x, spot.y]]);
}

function drawRoute() {
  const corners = route().map(toPoint);
  const next = step() ?? 0;
  const marks = corners.map((corner, index) => {
    const kind = index < next ? "passed" : index === next ? "next" : "";
    return svg(
      "g",
      { class: `turn ${kind}`, ...viewport.at(corner) },
      svg("circle", { r: index === next ? 13 : 9 }),
      svg("text", { y: 4 }, index + 1),
    );
  });
  layers.over.append(
    svg("polyline", { class: "draft", points: viewport.points(corners) }),
    svg("polyline", { class: "walked", points: viewport.points(corners.slice(0, next)) }),
    ...marks.filter((_, index) => index !== next).reverse(),
    ...marks.slice(next, next + 1), // on top, where the route comes back to a spot
  );
}

function drawCard() {
  const corners = route();
  const size = `${corners.length} corners, ${lengthM(corners).toFixed(0)} m`;
  const next = step();
  const corner = next === null ? undefined : corners[next];
  if (isAtTheEnd()) {
    setText("walk-title", "That was the last corner");
    setText("walk-detail", "Finish, and the map learns from the walk.");
    setText("corner", "Finish");
  } else if (next !== null && corner) {
    setText("walk-title", `${underWay()?.moving ? "Walk to" : "Stand at"} corner ${next + 1} of ${corners.length}`);
    setText("walk-detail", formatPoint(toPoint(corner)));
    setText("corner", `I am at corner ${next + 1}`);
  } else if (isDrawing()) {
    setText("walk-title", "Your own route");
    setText("walk-detail", `Tap its corners on the map, in order.${corners.length > 1 ? ` ${size}.` : ""}`);
  } else {
    setText("walk-title", suggested.refusal ? "No route to suggest" : "The suggested route");
    setText(
      "walk-detail",
      corners.length ? `${size}. Walk slowly and evenly, and tap at each corner.` : (suggested.refusal ?? ""),
    );
  }
}

export const drawWalks = () =>
  site.walks
    .flatMap((each) => each.parts.filter(isOnFloor))
    .map((part) => svg("polyline", { class: "walk", points: viewport.points(part.path.map(toPoint)) }));

function listWalks() {
  byId("stored-walks").hidden = !site.walks.length;
  const rows = site.walks.map(({ name, scans, parts }) => {
    const floor = parts[0]?.floor ?? null;
    return html(
      "div",
      { class: "row" },
      html("p", {}, `${name}: ${counted(scans, "scan")}${floor === null ? "" : `, floor ${floor}`}`),
      html("button", { value: name, "aria-label": `Drop ${name}` }, "Drop"),
    );
  });
  setChildren(byId("walks"), rows);
}

/** @param {Walk} walk */
function walkNote({ running, saved, trouble, stored, moving, paused, scanning }) {
  if (trouble && (running || !stored)) return trouble;
  if (running && !scanning) return "Waiting for the first scan.";
  if (running && paused) return "Paused. Resume where you stopped.";
  if (running) return moving || saved ? `${counted(saved, "scan")} saved.` : "Tap as you set off.";
  if (!saved) return "The walk ended before any scan was saved.";
  return stored ? `The walk is stored, with ${counted(saved, "scan")}.` : "";
}

onClick("begin-walk", () => startSession("walk/begin", { route: route(), floor: shownFloor() }));
onClick("corner", () => {
  navigator.vibrate?.(40);
  return isAtTheEnd() ? send("walk/stop") : send("walk/corner", { index: step() });
});
onClick("take-back", () => send("walk/back"));
onClick("pause", () => send(underWay()?.paused ? "walk/resume" : "walk/pause"));
onClick("leg-again", () => send("walk/again"));
onClick("skip-leg", () => send("walk/skip"));
onClick("end-walk", () => send("walk/stop"));
onClick("draw-route", () => setRoute([]));
onClick("remove-corner", () => setRoute(route().slice(0, -1)));
onClick("suggest-route", () => setRoute(null));
onChoice("walks", (name) => edit("drop_walk", { name }));
onSubmit("typed-corner", () => {
  addCorner({ x: inputOf("typed-corner", "east").valueAsNumber, y: inputOf("typed-corner", "north").valueAsNumber });
});

/** @type {View} */
export const walkView = {
  tap: addCorner,
  marks: () => route().map(toPoint),

  draw() {
    shownStep = stepKey();
    fetchSuggestion();
    layers.under.append(...drawWalks());
    drawRoute();
    drawCard();
    listWalks();
  },

  update() {
    const last = now.walk;
    const running = last?.running === true;
    if (running && !isOnFloor(last) && site.floors.includes(last.floor)) return showFloor(last.floor);
    if (stepKey() !== shownStep) {
      if (!running) beep(Boolean(last?.stored));
      return redraw();
    }
    const drawing = !running && isDrawing();
    setDisabled("begin-walk", !running && (isBusy() || route().length < 2));
    showButtons({
      corner: running,
      "begin-walk": !running,
      "take-back": running && last.next_corner > 0,
      pause: running && last.moving,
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
    setDisabled("floor", running);
    setText("walk-note", last ? walkNote(last) : "");
    const hasTrouble = running && last.trouble !== null;
    const { classList } = byId("walk-note");
    if (hasTrouble && !classList.contains("trouble")) beep(false); // a walker does not watch the screen
    classList.toggle("trouble", hasTrouble);
    showExpectedError("walk-expected-error");
    showWstaChoice();
    if (running) drawCross();
    else drawFixes(); // on the way, a dot would be taken for the next corner
  },
};
