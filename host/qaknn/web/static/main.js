// Keeps the page in step with the server, and opens the view that the address names.

import { showAdoption } from "./adoption.js";
import { isBusy } from "./capture.js";
import { byId, complain, counted, html, plain, setAttributes, setChildren, setNotice, setText, setTextOf } from "./dom.js";
import { layout } from "./layout.js";
import { live } from "./live.js";
import { open, redraw } from "./map.js";
import { naming } from "./naming.js";
import { hasFallenSilent, latest, listen, PATIENCE_MS } from "./news.js";
import { report } from "./report.js";
import { ask, edit, pause, state, wake, watchChanges } from "./server.js";
import { survey } from "./survey.js";
import { walk } from "./walk.js";

const REDRAW_MS = 150; // with no news, for the ages and the trails
const RETRY_MS = 1000;
const VIEWS = new Map(Object.entries({ live, survey, walk, rooms: naming, layout, report }));
const WAYS = ["survey", "walk", "rooms"]; // the views under Survey
let view = live;
let lastWay = null;

function route() {
  const name = VIEWS.has(location.hash.slice(1)) ? location.hash.slice(1) : "live";
  for (const other of VIEWS.keys()) byId(`${other}-view`).hidden = other !== name;
  for (const link of document.querySelectorAll("nav a")) {
    const isOpen = link.id === "survey-link" ? WAYS.includes(name) : link.hash === `#${name}`;
    link.ariaCurrent = isOpen ? "page" : null;
  }
  if (WAYS.includes(name)) lastWay = name;
  byId("ways").hidden = !WAYS.includes(name);
  byId("wsta-row").hidden = true;
  document.body.dataset.view = name;
  document.querySelector("aside").scrollTop = 0;
  view = VIEWS.get(name);
  open(name, view);
}

// A hidden tab listens on only to sound the end of a capture.
const isAway = () => document.hidden && state.now !== null && !isBusy();

async function refresh() {
  if (hasFallenSilent()) hangUp("There is no news from the server.");
  if (isAway()) return listen(null);
  listen(view.query?.() ?? "");
  const upToDate = watchChanges();
  const now = await latest();
  const changed = now.revision !== state.revision;
  let { site } = state;
  if (changed && upToDate()) {
    const slow = setTimeout(forgetPositions, PATIENCE_MS, "The site is loading.");
    site = await ask("site").finally(() => clearTimeout(slow));
  }
  if (!upToDate()) { // the rest would take back what the user has just done
    if (!state.now) return;
    state.now.wstas = now.wstas;
    state.now.heats = now.heats;
    return view.update();
  }
  state.site = site;
  state.now = now;
  state.revision = now.revision;
  showNotices();
  if (changed) redraw();
  else view.update();
}

// Survey opens at what is under way, or where it was left, or in the way that suits the site.
function wayToSurvey() {
  const { site, now } = state;
  if (now.walk?.running) return "walk";
  if (now.capture?.running) return now.capture.kind === "zone" ? "rooms" : "survey";
  return lastWay ?? (site.rps.length || site.gives_positions ? "survey" : "rooms");
}

// What every view shows.
function showNotices() {
  const { site, now } = state;
  setText("site-name", site.name);
  setTextOf(document.querySelector("title"), `${site.name} – qaknn`);
  setAttributes(byId("survey-link"), { href: `#${wayToSurvey()}` });
  byId("simulated").hidden = !now.simulated;
  setNotice("mistake", now.mistake);
  setNotice("undo", now.undo && (view !== live || state.undoInLive) ? `Undo ${now.undo}` : "");
  byId("undo").disabled = isBusy();
  byId("warnings").hidden = !site.warnings.length;
  setText("warning-count", `${counted(site.warnings.length, "warning")} about the site`);
  setChildren(byId("warning-list"), site.warnings.map((warning) => html("p", {}, warning)));
  byId("keep-strays").hidden = !site.strays.keep;
  byId("drop-strays").hidden = !site.strays.drop;
  showAdoption();
}

// An old position must never pass for a current one.
function forgetPositions(reason) {
  state.revision = null;
  if (!state.now) return;
  const lost = { status: "lost", x: null, y: null, zone: null, age_s: null, pace: "", rssi_dbm: {}, dead_aps: [] };
  state.now.wstas = state.now.wstas.map((wsta) => ({ ...wsta, ...lost, trouble: reason }));
  view.update();
}

// The next refresh begins a new stream.
function hangUp(reason) {
  listen(null);
  forgetPositions(reason);
}

async function keepUp() {
  const trouble = await refresh().then(() => "", (error) => error.message);
  setNotice("offline", plain(trouble));
  pause(trouble ? RETRY_MS : REDRAW_MS).then(keepUp);
  if (trouble) hangUp("There is no news from the server.");
}

function showPushLinks() {
  ask("push-links").then(
    (links) => setChildren(byId("push-links"), links.map((link) => html("p", {}, html("code", {}, link)))),
    (error) => complain(error.message));
}

byId("undo").onclick = () => {
  state.undoInLive = false;
  edit("undo");
};
byId("keep-strays").onclick = () => edit("settle_strays", { scans: "keep" });
byId("drop-strays").onclick = () => edit("settle_strays", { scans: "drop" });
byId("pushing").ontoggle = () => byId("pushing").open && showPushLinks();
document.onvisibilitychange = () => {
  hangUp("The page was asleep.");
  wake();
};
byId("warnings").open = matchMedia("(min-width: 721px)").matches; // on a phone they would hide Capture
addEventListener("hashchange", route);
route();
keepUp();
