// Keeps the page in step with the server, and opens the view that the address names.

import { byId, setText } from "./dom.js";
import { layout } from "./layout.js";
import { live } from "./live.js";
import { open, redraw } from "./map.js";
import { ask, send, watchChanges } from "./server.js";
import { state } from "./state.js";
import { survey } from "./survey.js";

const POLL_MS = 150;
const PATIENCE_MS = 3000;
const VIEWS = new Map(Object.entries({ live, survey, layout }));
let view = live;
let drawnRevision = null;

function route() {
  const name = VIEWS.has(location.hash.slice(1)) ? location.hash.slice(1) : "live";
  for (const other of VIEWS.keys()) byId(`${other}-view`).hidden = other !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.querySelector("aside").scrollTop = 0;
  open(name, (view = VIEWS.get(name)));
}

async function refresh() {
  const upToDate = watchChanges();
  const now = await ask("now", { signal: AbortSignal.timeout(PATIENCE_MS) });
  const changed = now.revision !== drawnRevision;
  let { site } = state;
  if (changed && upToDate()) {
    const slow = setTimeout(forgetPositions, PATIENCE_MS, "The site is loading.");
    site = await ask("site").finally(() => clearTimeout(slow));
  }
  if (!upToDate()) { // the rest would take back what the user has just done
    if (!state.now) return;
    state.now.wstas = now.wstas;
    return view.update();
  }
  [state.site, state.now, drawnRevision] = [site, now, now.revision];
  setText("site-name", state.site.name);
  document.title = `${state.site.name} – qaknn`;
  byId("simulated").hidden = !now.simulated;
  byId("undo").hidden = !now.undo || view === live;
  setText("undo", `Undo ${now.undo}`);
  if (changed) redraw();
  else view.update();
}

// An old position must never pass for a current one.
function forgetPositions(reason) {
  drawnRevision = null;
  if (!state.now) return;
  const lost = { status: "lost", x: null, y: null, age_s: null, pace: "", rssi_dbm: {}, trouble: reason };
  state.now.wstas = state.now.wstas.map((wsta) => ({ ...wsta, ...lost }));
  view.update();
}

async function poll() {
  const trouble = await refresh().then(() => "", (error) => error.message);
  setText("offline", trouble);
  byId("offline").hidden = !trouble;
  setTimeout(poll, trouble ? 1000 : POLL_MS);
  if (trouble) forgetPositions("There is no news from the server.");
}

byId("undo").onclick = () => send("undo");
addEventListener("hashchange", route);
route();
poll();
