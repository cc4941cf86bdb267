// What a kNN method saw for one fix: the quartiles, the k neighbours and their votes. And the choice of k.

import { byId, counted, formatPoint, html, setChildren, setText, svg } from "./dom.js";
import { Labels } from "./items.js";
import { layers, viewport } from "./map.js";
import { send } from "./server.js";
import { isOnFloor, now, previewNow } from "./state.js";

const AXIS_STEP_DB = 10;
const MOST_NAMED = 3;
const RING_PX = 12;
const NAME_PX = 25; // down to the baseline

const kField = byId("k", HTMLInputElement);
const showSwitch = byId("show-neighbours", HTMLInputElement);
const holdSwitch = byId("hold", HTMLInputElement);

/** @type {Neighbours | undefined} */
let shown;

export const showsNeighbours = () => now.takes_k && showSwitch.checked;

/** What to add to the stream's address. @param {Fix | undefined} fix */
export const neighboursQuery = (fix) => fix && showsNeighbours() && { neighbours: fix.wsta };

/** Each place that got votes, the most first. Of equals the nearer leads. @param {Neighbours} neighbours */
function tally({ voters }) {
  /** @type {Map<string, Voter & { votes: number }>} */
  const places = new Map();
  for (const voter of voters) {
    const key = JSON.stringify([voter.x, voter.y, voter.floor]);
    places.set(key, { ...voter, votes: (places.get(key)?.votes ?? 0) + 1 });
  }
  return [...places.values()].sort((a, b) => b.votes - a.votes);
}

/** @param {Voter & { votes: number }} place @param {Neighbours["fix"]} fix @param {Labels} labels */
function drawVotes(place, fix, labels) {
  const [x, y] = viewport.toPixels(place);
  return svg(
    "g",
    { class: "vote", "aria-hidden": true },
    isOnFloor(fix) && svg("polyline", { points: viewport.points([place, fix]) }),
    svg(
      "g",
      viewport.at(place),
      svg("circle", { r: RING_PX }),
      svg("text", { class: "count", x: RING_PX + 3, y: 5 }, place.votes),
      labels.place(place.name, [[x, y + NAME_PX]]) && svg("text", { y: NAME_PX }, place.name),
    ),
  );
}

/** @param {Neighbours} neighbours */
function showVotes(neighbours) {
  const { fix, voters } = neighbours;
  const places = tally(neighbours);
  const words = places.slice(0, MOST_NAMED).map(({ name, votes }) => `${name} has ${counted(votes, "vote")}`);
  if (places.length > MOST_NAMED) words.push("and so on");
  setText("votes", `With k = ${voters.length}, ${words.join(", ")}. The fix is at ${formatPoint(fix)}.`);
  const labels = new Labels();
  const rings = places.filter(isOnFloor).map((place) => drawVotes(place, fix, labels));
  setChildren(layers.votes, rings);
}

/** @param {Neighbours} neighbours */
function showVoters({ voters }) {
  const rows = voters.map(({ name, distance_db }, index) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, index + 1),
      html("td", {}, name),
      html("td", {}, distance_db === null ? "–" : `${distance_db.toFixed(1)} dB`),
    ),
  );
  setChildren(byId("voters"), rows);
}

/** A box from Q1 to Q3, with a line at the median. @param {Quartiles | null} quartiles @param {Pair} axis */
function boxPlot(quartiles, [least, most]) {
  if (!quartiles) return [];
  const [q1, q2, q3] = quartiles;
  const share = (/** @type {number} */ db) => `${(100 * db) / (most - least)}%`;
  return [
    svg("rect", { x: share(q1 - least), y: 3, width: share(q3 - q1), height: 8 }),
    svg("line", { x1: share(q2 - least), x2: share(q2 - least), y1: 1, y2: 13 }),
  ];
}

/** @param {Neighbours} neighbours */
function showQuartiles({ quartiles }) {
  const steps = quartiles
    .flatMap((each) => [each.window ?? [], each.nearest ?? []].flat())
    .map((dbm) => dbm / AXIS_STEP_DB);
  /** @type {Pair} */
  const axis = [Math.floor(Math.min(...steps)) * AXIS_STEP_DB, Math.floor(Math.max(...steps) + 1) * AXIS_STEP_DB];
  const sides = /** @type {const} */ (["window", "nearest"]);
  const rows = quartiles.map((row) => {
    const boxes = sides.map((side) => svg("svg", { class: side }, ...boxPlot(row[side], axis)));
    const figures = sides.map((side) =>
      html(
        "div",
        { class: side },
        html("span", { class: "unseen" }, `${side}: `),
        row[side]?.join(", ") ?? "not heard",
      ),
    );
    return html(
      "tr",
      {},
      html("th", { scope: "row" }, row.ap),
      html("td", { "aria-hidden": true }, ...boxes),
      html("td", {}, ...figures),
    );
  });
  setChildren(byId("quartiles"), rows);
  setChildren(
    byId("axis"),
    axis.map((dbm) => html("span", {}, dbm)),
  );
}

/** @param {Fix | undefined} fix */
export function showNeighbours(fix) {
  const isWanted = showsNeighbours();
  byId("knn").hidden = !now.takes_k;
  if (document.activeElement !== kField) kField.value = String(now.k ?? "");
  if (!isWanted || (shown && shown.wsta !== fix?.wsta)) holdSwitch.checked = false;
  if (!(holdSwitch.checked && shown)) shown = now.neighbours.find((each) => isWanted && each.wsta === fix?.wsta);
  byId("neighbours").hidden = !shown;
  if (!shown) return setChildren(layers.votes, []);
  showVotes(shown);
  showQuartiles(shown);
  showVoters(shown);
}

kField.onchange = () => {
  const k = kField.value ? Number(kField.value) : null;
  holdSwitch.checked = false;
  previewNow({ k });
  send("k", { k }, { subject: "k" });
};
byId("method").addEventListener("change", () => {
  holdSwitch.checked = false;
});
