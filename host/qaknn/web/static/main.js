// Keeps the page in step with the server, and opens the view that the address names.

import { showAdoption } from "./adoption.js";
import { byId, messageOf, scrollPanelToTop, setAttributes, setNotice, showError, withoutBackticks } from "./dom.js";
import { inputOf, onSubmit } from "./forms.js";
import { historyView } from "./history.js";
import { layoutView } from "./layout.js";
import { liveView } from "./live.js";
import { openView, redraw } from "./map.js";
import { showNotices } from "./notices.js";
import { reportView } from "./report.js";
import { roomsView } from "./rooms.js";
import { getJson, pause, request, wake, watchChanges } from "./server.js";
import { forgetFixes, isBusy, isLoaded, isSiteStale, now, receive, receiveFixes, site } from "./state.js";
import { hasFallenSilent, latestEvent, listen, TIMEOUT_MS } from "./stream.js";
import { surveyView } from "./survey.js";
import { tagsView } from "./tags.js";
import { walkView } from "./walk.js";
import { showSiteWords } from "./words.js";

const REDRAW_MS = 150; // between events, for the ages and the trails
const RETRY_MS = 1000;
const SILENCE = "There is no news from the server.";
const VIEWS = new Map(
  Object.entries({
    live: liveView,
    history: historyView,
    survey: surveyView,
    walk: walkView,
    rooms: roomsView,
    tags: tagsView,
    layout: layoutView,
    report: reportView,
  }),
);
const SURVEY_MODES = ["survey", "walk", "rooms"]; // the views under Survey

let view = liveView;
/** @type {string | null} */
let lastSurveyMode = null;

function followAddress() {
  const name = VIEWS.has(location.hash.slice(1)) ? location.hash.slice(1) : "live";
  const isSurvey = SURVEY_MODES.includes(name);
  for (const other of VIEWS.keys()) byId(`${other}-view`).hidden = other !== name;
  for (const link of document.querySelectorAll("nav a")) {
    const isOpen = link.id === "survey-link" ? isSurvey : link.getAttribute("href") === `#${name}`;
    link.ariaCurrent = isOpen ? "page" : null;
  }
  if (isSurvey) lastSurveyMode = name;
  byId("ways").hidden = !isSurvey;
  byId("wsta-row").hidden = true;
  document.body.dataset.view = name;
  scrollPanelToTop();
  view = VIEWS.get(name) ?? liveView;
  openView(name, view);
}

// Survey opens at what is under way, or where it was left, or in the mode that suits the site.
function surveyMode() {
  if (now.walk?.running) return "walk";
  if (now.capture?.running) return now.capture.kind === "zone" ? "rooms" : "survey";
  return lastSurveyMode ?? (site.rps.length || site.gives_positions ? "survey" : "rooms");
}

// A hidden tab listens on only to sound the end of a capture.
const isAway = () => document.hidden && isLoaded() && !isBusy();

async function refresh() {
  if (hasFallenSilent()) disconnect(SILENCE);
  if (isAway()) return listen(null);
  listen(isLoaded() ? (view.query?.() ?? "") : "");
  const upToDate = watchChanges();
  const latest = await latestEvent();
  const isStale = isSiteStale(latest);
  const latestSite = isStale && upToDate() ? await fetchSite() : site;
  if (!upToDate()) {
    if (!isLoaded()) return;
    receiveFixes(latest); // the rest would take back what the user has just done
    return view.update?.();
  }
  receive(latestSite, latest);
  setAttributes(byId("main"), { "aria-busy": false });
  setAttributes(byId("survey-link"), { href: `#${surveyMode()}` });
  showNotices(view === liveView);
  showAdoption();
  if (!isStale) return view.update?.();
  showSiteWords();
  redraw();
}

function fetchSite() {
  const slow = setTimeout(() => showAsLost("The site is loading."), TIMEOUT_MS);
  return getJson("site").finally(() => clearTimeout(slow));
}

/** @param {string} reason */
function showAsLost(reason) {
  forgetFixes(reason);
  if (isLoaded()) view.update?.();
}

/** The next refresh begins a new stream. @param {string} reason */
function disconnect(reason) {
  listen(null);
  showAsLost(reason);
}

async function keepRefreshing() {
  const trouble = await refresh().then(() => "", messageOf);
  setNotice("offline", withoutBackticks(trouble));
  pause(trouble ? RETRY_MS : REDRAW_MS).then(keepRefreshing);
  if (trouble) disconnect(SILENCE);
}

// The reply sets the cookie. The page stays as it is, with whatever was being drawn or typed.
onSubmit("sign-in", async () => {
  const field = inputOf("sign-in", "token");
  const opening = request(`./?${new URLSearchParams({ token: field.value })}`);
  field.value = "";
  showError(await opening.then(() => "").catch(() => "That token was not accepted."));
  wake();
});

document.onvisibilitychange = () => {
  disconnect("The page was asleep.");
  wake();
};
addEventListener("hashchange", followAddress);
followAddress();
keepRefreshing();
