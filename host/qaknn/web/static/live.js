// The live view: each WSTA on the map and on a card, and the APs as one of them hears them.

import { drawHeat, heatQuery, likelyZones, markZonesInDoubt, percent, zonesInDoubt, zoneWords } from "./belief.js";
import { showOutlook } from "./capture.js";
import { byId, colour, html, place, setAttributes, setChildren, setNotice, setOptions, setText, setTextOf, svg } from "./dom.js";
import { showFindings } from "./findings.js";
import { layers, showFloor, viewport } from "./map.js";
import { drawRooms, hasRooms, isInNoRoom, showOccupants } from "./occupancy.js";
import { at, points } from "./room.js";
import { isOnFloor, send, state } from "./server.js";

const TRAIL_MS = 8000;
const MOST_LEVELS = 16;
const WORDS = {
  ok: "Live",
  lost: "Lost",
  "no-match": "Matches nowhere",
  "no-signal": "Hears no AP",
  "no-survey": "No survey yet",
  "site-error": "Mistake in the site",
  "too-few-aps": "Too few APs",
};

const trails = new Map();
const cards = new Map();
let chosen = null; // the WSTA whose levels, floor and belief are shown
let floorOfChosen = null;

const cross = svg("g", {
  class: "truth", tabindex: 0, role: "button", "data-kind": "truth",
  "aria-label": "Where the simulated WSTA truly is. The arrow keys move it.",
}, svg("circle", { class: "reach", r: 24 }), svg("path", { d: "M-8 -8L8 8M-8 8L8 -8" }));
layers.top.append(cross);

const chosenWsta = () => state.now?.wstas.find((wsta) => wsta.wsta === chosen) ?? state.now?.wstas[0];

const mood = (wsta) => (wsta.status === "ok" ? "" : wsta.x !== null || wsta.status === "no-match" ? "doubtful" : "lost");

function trail(wsta) {
  const now = performance.now();
  const kept = (trails.get(wsta.wsta) ?? [])
    .filter((step) => now - step.seen < TRAIL_MS && step.floor === wsta.floor);
  if (kept.at(-1)?.time !== wsta.time) kept.push({ ...wsta, seen: now });
  trails.set(wsta.wsta, kept);
  return kept.map((step, index) => { // smoothed over about a second, to show the way taken
    const near = kept.filter((other) => Math.abs(other.seen - step.seen) < 600);
    const mean = (axis) => near.reduce((sum, other) => sum + other[axis], 0) / near.length;
    return index === kept.length - 1 ? step : { x: mean("x"), y: mean("y") };
  });
}

function drawFix(wsta, index) {
  if (wsta.x === null || !isOnFloor(wsta)) return [];
  return svg("g", { class: `fix ${mood(wsta)}`, style: colour(index) },
    svg("polyline", { class: "trail", points: points(viewport, trail(wsta)) }),
    svg("g", at(viewport, wsta),
      svg("circle", { class: "radius", r: (wsta.radius_m ?? 0) * viewport.scale }),
      svg("circle", { class: "dot", r: 9 }),
      svg("text", { y: -16 }, wsta.status === "ok" ? wsta.wsta : `${wsta.wsta}?`)));
}

export function drawFixes() {
  setChildren(layers.fixes, state.now.wstas.flatMap(drawFix));
}

function forgetRemovedWstas() {
  for (const [name, node] of cards) {
    if (state.now.wstas.some((wsta) => wsta.wsta === name)) continue;
    node.remove();
    cards.delete(name);
    trails.delete(name);
  }
}

// A card is kept from one update to the next, so that it can hold the focus and take a click.
function card(wsta, index) {
  if (!cards.has(wsta.wsta)) {
    const span = (name) => html("span", { class: name });
    const made = html("button", {},
      html("span", { class: "top" }, html("b", {}, wsta.wsta), span("state")),
      span("where"), span("odds"), span("detail"), span("quiet"));
    made.onclick = () => {
      chosen = wsta.wsta;
      floorOfChosen = null;
    };
    cards.set(wsta.wsta, byId("wstas").appendChild(made));
  }
  const located = wsta.x !== null;
  const floor = wsta.floor === null ? null : `floor ${wsta.floor}`;
  const within = wsta.radius_m && `within ${wsta.radius_m.toFixed(1)} m`;
  const age = wsta.age_s !== null && `Last scan ${wsta.age_s < 1 ? "just now" : `${Math.floor(wsta.age_s)} s ago`}`;
  const texts = {
    state: WORDS[wsta.status] ?? wsta.status,
    where: !located && isInNoRoom(wsta) ? "None of these" : [zoneWords(wsta), located && floor].filter(Boolean).join(", "),
    odds: likelyZones(wsta).map(([zone, probability]) => `${zone} ${percent(probability)}`).join(", "),
    detail: located ? [place(wsta), within].filter(Boolean).join(", ") : wsta.trouble ?? "",
    quiet: [age, wsta.pace].filter(Boolean).join("; "),
  };
  const node = cards.get(wsta.wsta);
  setAttributes(node, { style: colour(index), class: `card wsta ${mood(wsta)}${zonesInDoubt(wsta).length ? " in-doubt" : ""}` });
  for (const [name, text] of Object.entries(texts)) setTextOf(node.querySelector(`.${name}`), text ?? "");
}

function showLevels(wsta) {
  const levels = new Map(Object.entries(wsta?.rssi_dbm ?? {}));
  const shifts = new Map(Object.entries(wsta?.shifted_aps ?? {}));
  const dead = new Set(state.now.wstas.flatMap((each) => each.dead_aps)); // whichever WSTA noticed
  const health = (ap) => (dead.has(ap) ? "dead" : shifts.has(ap) ? "shifted" : "");
  let aps = wsta ? state.site.aps.map((ap) => ap.name) : [];
  if (aps.length > MOST_LEVELS) {
    const rank = (ap) => (health(ap) ? 0 : levels.get(ap) ?? -999);
    aps = aps.sort((a, b) => rank(b) - rank(a)).slice(0, MOST_LEVELS);
  }
  setText("levels-title", wsta ? `APs, as ${wsta.wsta} hears them` : "");
  setChildren(byId("levels"), aps.map((ap) => {
    const level = levels.has(ap) ? `${levels.get(ap)} dBm` : wsta?.trouble ? "–" : "not heard";
    const words = { dead: "dead", shifted: `shifted ${shifts.get(ap)?.toFixed(0)} dB, ${level}` };
    const width = Math.min(Math.max((levels.get(ap) ?? -100) + 100, 0) / 0.75, 100);
    return html("tr", { class: health(ap) },
      html("th", { scope: "row" }, ap),
      html("td", {}, html("div", { class: "bar", style: `width: ${width}%` })),
      html("td", {}, words[health(ap)] ?? level));
  }));
  for (const node of layers.items.querySelectorAll(".ap")) {
    const { name } = node.dataset;
    node.classList.toggle("dead", dead.has(name));
    node.classList.toggle("changed", !dead.has(name) && state.now.findings.some((found) => found.aps.includes(name)));
  }
}

function carry(spot) {
  if (!spot || !state.now.simulated) return;
  state.now.simulated = spot;
  cross.setAttribute("transform", at(viewport, spot).transform);
  send("move", spot, { subject: "the simulated WSTA" });
}

export const carrying = {
  tap: carry,
  grab: () => carry,
  nudge: (_, east, north) => carry({ x: state.now.simulated.x + east, y: state.now.simulated.y + north }),
};

export function drawCross() {
  const { simulated } = state.now;
  setAttributes(layers.top, { display: simulated ? "inline" : "none" });
  if (simulated) setAttributes(cross, at(viewport, simulated));
}

// Why there is nothing to show, with the next step.
function lack() {
  const { site, now } = state;
  if (now.mistake || site.lacks_aps) return "";
  if (!now.wstas.length) return "This site has no WSTA. Flash one, or serve with --wsta laptop.";
  if (!now.problem || site.has_places || site.rooms.some((room) => room.scans)) return now.problem;
  if (hasRooms() && !site.gives_positions) return "No room is captured yet. Open Survey, and walk about each for a minute.";
  return `Nothing is surveyed yet. Open Survey to begin${site.gives_positions ? "" : ", or place the APs in Layout"}.`;
}

byId("method").onchange = (event) => {
  state.now.method = event.target.value;
  send("method", { name: event.target.value });
};

export const live = {
  ...carrying,
  pickable: [],
  query: () => heatQuery(chosenWsta()),
  needsMap: () => state.site.gives_positions || !hasRooms(),

  enter() {
    state.undoInLive = false;
  },

  draw() {
    setOptions(byId("method"), state.site.methods);
    drawRooms();
  },

  update() {
    const { wstas, method } = state.now;
    const shown = chosenWsta();
    if (shown && shown.floor !== null && shown.floor !== floorOfChosen) {
      floorOfChosen = shown.floor;
      return showFloor(shown.floor);
    }
    setNotice("problem", lack());
    showOutlook("live-outlook");
    byId("gain").hidden = !state.outlook || (state.outlook.is_surveyed && !state.outlook.pending);
    if (method && byId("method").value !== method) byId("method").value = method;
    forgetRemovedWstas();
    wstas.forEach(card);
    showLevels(shown);
    showFindings();
    showOccupants(shown);
    markZonesInDoubt(shown);
    drawHeat(shown);
    drawFixes();
    drawCross();
  },
};
