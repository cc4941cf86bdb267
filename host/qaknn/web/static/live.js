// The live view: each WSTA on the map and on a card, and the APs as one of them hears them.

import { drawHeat, heatQuery, likelyZones, markZonesInDoubt, percent, zonesInDoubt, zoneWords } from "./belief.js";
import { showExpectedError } from "./capture.js";
import {
  byId,
  colour,
  counted,
  dropdown,
  formatPoint,
  html,
  messageOf,
  setAttributes,
  setChildren,
  setNotice,
  setOptions,
  setText,
  setTextOf,
  showError,
} from "./dom.js";
import { showFindings } from "./findings.js";
import { crossGestures, drawCross, drawFixes, hasManyWstas, headingWords, isSought, statusClass } from "./fixes.js";
import { followLastSeen, lastSeenWords } from "./last_seen.js";
import { drawnItems, showFloor } from "./map.js";
import { neighboursQuery, showNeighbours, showsNeighbours } from "./neighbours.js";
import { offerInLive } from "./notices.js";
import { drawRooms, hasRooms, isInNoRoom, showOccupants } from "./occupancy.js";
import { getJson, send } from "./server.js";
import { hasWsta, isBare, isPlaced, isTag, now, previewNow, receivers, site, usesTags } from "./state.js";
import { hasOnlyReceivers, inTagWords } from "./words.js";

const MOST_LEVELS = 16;
/** @type {Record<Status, string>} */
const STATUS_WORDS = {
  ok: "Live",
  lost: "Lost",
  "no-match": "Matches nowhere",
  "no-signal": "Hears no AP",
  "no-survey": "No survey yet",
  "site-error": "Mistake in the site",
  "too-few-aps": "Too few APs",
};
/** @type {Partial<Record<Status, string>>} */
const TAG_STATUS_WORDS = { "no-signal": "Not heard", "no-survey": "Not located" };

const methodChoice = dropdown("method");
const pushing = byId("pushing", HTMLDetailsElement);

/** @type {Map<string, HTMLElement>} */
const cards = new Map();
/** @type {string | null} */
let chosen = null; // the WSTA whose levels, floor and belief are shown
/** @type {Floor} */
let floorOfChosen = null;

const chosenFix = () => now.wstas.find((fix) => fix.wsta === chosen) ?? now.wstas[0];

function forgetRemovedWstas() {
  for (const [name, node] of cards) {
    if (hasWsta(name)) continue;
    node.remove();
    cards.delete(name);
  }
}

/** A card is kept from one update to the next, so that it can hold the focus and take a click. @param {string} wsta */
function addCard(wsta) {
  /** @param {string} name */
  const span = (name) => html("span", { class: name });
  const heading = html("span", { class: "top" }, html("b", {}, wsta), span("state"));
  const card = html("button", {}, heading, ...["where", "seen", "odds", "detail", "facing", "quiet"].map(span));
  card.onclick = () => {
    chosen = wsta;
    floorOfChosen = null;
  };
  cards.set(wsta, card);
  return byId("wstas").appendChild(card);
}

/** @param {Fix} fix */
function statusWords({ wsta, status }) {
  const words = STATUS_WORDS[status] ?? status;
  return isTag(wsta) ? (TAG_STATUS_WORDS[status] ?? inTagWords(words)) : words;
}

/** @param {Fix} fix @param {number} index */
function showCard(fix, index) {
  const located = isPlaced(fix);
  const floor = fix.floor === null ? null : `floor ${fix.floor}`;
  const within = fix.radius_m && `within ${fix.radius_m.toFixed(1)} m`;
  const last = isTag(fix.wsta) ? "Heard" : "Last scan";
  const age = fix.age_s !== null && `${last} ${fix.age_s < 1 ? "just now" : `${Math.floor(fix.age_s)} s ago`}`;
  const texts = {
    state: statusWords(fix),
    where:
      !located && isInNoRoom(fix) ? "None of these" : [zoneWords(fix), located && floor].filter(Boolean).join(", "),
    seen: lastSeenWords(fix),
    odds: likelyZones(fix)
      .map(([zone, probability]) => `${zone} ${percent(probability)}`)
      .join(", "),
    detail: located ? [formatPoint(fix), within].filter(Boolean).join(", ") : (fix.trouble ?? ""),
    facing: headingWords(fix),
    quiet: [age, !isTag(fix.wsta) && fix.pace].filter(Boolean).join("; "),
  };
  const node = cards.get(fix.wsta) ?? addCard(fix.wsta);
  node.hidden = !isSought(fix);
  setAttributes(node, {
    style: colour(index),
    "aria-pressed": fix === chosenFix(),
    class: `card wsta ${statusClass(fix)}${zonesInDoubt(fix).length ? " in-doubt" : ""}`,
  });
  for (const [name, text] of Object.entries(texts)) setTextOf(node.querySelector(`.${name}`), text);
}

/** @param {Fix | undefined} fix */
function showLevels(fix) {
  const levels = new Map(Object.entries(fix?.rssi_dbm ?? {}));
  const shifts = new Map(Object.entries(fix?.shifted_aps ?? {}));
  const dead = new Set(now.wstas.flatMap((each) => each.dead_aps)); // whichever WSTA noticed
  /** @param {string} ap */
  const isOffline = (ap) => now.receivers[ap] === "offline";
  /** @param {string} ap */
  const health = (ap) => (isOffline(ap) ? "offline" : dead.has(ap) ? "dead" : shifts.has(ap) ? "shifted" : "");
  let aps = site.aps.filter((ap) => fix && Boolean(ap.receiver) === isTag(fix.wsta)).map((ap) => ap.name);
  if (aps.length > MOST_LEVELS) {
    const rank = (/** @type {string} */ ap) => (health(ap) ? 0 : (levels.get(ap) ?? -999));
    aps = aps.sort((a, b) => rank(b) - rank(a)).slice(0, MOST_LEVELS);
  }
  const title = fix && (isTag(fix.wsta) ? `Receivers, as they hear ${fix.wsta}` : `APs, as ${fix.wsta} hears them`);
  setText("levels-title", title ?? "");
  setChildren(
    byId("levels"),
    aps.map((ap) => {
      const level = levels.has(ap) ? `${levels.get(ap)} dBm` : fix?.trouble ? "–" : "not heard";
      const words = {
        "": level,
        dead: "dead",
        offline: "offline",
        shifted: `shifted ${shifts.get(ap)?.toFixed(0)} dB, ${level}`,
      };
      const width = Math.min(Math.max((levels.get(ap) ?? -100) + 100, 0) / 0.75, 100);
      return html(
        "tr",
        { class: health(ap) },
        html("th", { scope: "row" }, ap),
        html("td", {}, html("div", { class: "bar", style: `width: ${width}%` })),
        html("td", {}, words[health(ap)]),
      );
    }),
  );
  for (const node of drawnItems(".ap")) {
    const { name = "" } = node.dataset;
    node.classList.toggle("dead", dead.has(name) || isOffline(name));
    node.classList.toggle("changed", !dead.has(name) && now.findings.some((found) => found.aps.includes(name)));
  }
}

// What a site of receivers still lacks.
function nextStepForTags() {
  if (!usesTags() || now.mistake) return "";
  const count = counted(receivers().length, "receiver");
  if (!now.wstas.length) return `The site has ${count}. Hold a tag close to one, pick it from the list, and name it.`;
  const knowsNothing = !site.gives_positions && !receivers().some((each) => each.zone) && !isSurveyed();
  return hasOnlyReceivers() && knowsNothing ? "Give each receiver its room, or place the receivers on the map." : "";
}

const isSurveyed = () => site.has_places || site.rooms.some((room) => room.scans);

// Why there is nothing to show, with the next step.
function whyEmpty() {
  if (now.mistake || site.lacks_aps || nextStepForTags()) return "";
  if (!now.wstas.length) return "This site has no WSTA. Flash one, or serve with --wsta laptop.";
  if (!now.problem || isSurveyed() || hasOnlyReceivers()) return now.problem;
  if (hasRooms() && !site.gives_positions)
    return "No room is captured yet. Open Survey, and walk about each for a minute.";
  return `Nothing is surveyed yet. Open Survey to begin${site.gives_positions ? "" : ", or place the APs in Layout"}.`;
}

async function showPushLinks() {
  try {
    const links = await getJson("push-links");
    setChildren(
      byId("push-links"),
      links.map((link) => html("p", {}, html("code", {}, link))),
    );
  } catch (error) {
    showError(messageOf(error));
  }
}

pushing.ontoggle = () => pushing.open && showPushLinks();
methodChoice.onchange = () => {
  previewNow({ method: methodChoice.value });
  send("method", { name: methodChoice.value });
};

/** @type {View} */
export const liveView = {
  ...crossGestures,
  needsMap: () => site.gives_positions || !(hasRooms() || usesTags() || isBare()),

  query() {
    const fix = chosenFix();
    const wanted = String(new URLSearchParams({ ...heatQuery(fix), ...neighboursQuery(fix) }));
    return wanted && `?${wanted}`;
  },

  enter() {
    offerInLive(null);
  },

  draw() {
    setOptions(methodChoice, site.methods);
    drawRooms();
  },

  update() {
    const { wstas, method } = now;
    const shown = chosenFix();
    if (shown && shown.floor !== null && shown.floor !== floorOfChosen) {
      floorOfChosen = shown.floor;
      return showFloor(shown.floor);
    }
    setNotice("problem", whyEmpty());
    setText("next-step-text", nextStepForTags());
    byId("next-step").hidden = !nextStepForTags();
    byId("find").hidden = !hasManyWstas();
    byId("live-view").classList.toggle("many", hasManyWstas());
    const expected = showExpectedError("live-expected-error");
    byId("gain").hidden = !expected || (expected.is_surveyed && !expected.pending);
    if (method && methodChoice.value !== method) methodChoice.value = method;
    forgetRemovedWstas();
    followLastSeen();
    wstas.forEach(showCard);
    showLevels(shown);
    showFindings();
    showOccupants(shown);
    markZonesInDoubt(shown);
    drawHeat(shown);
    showNeighbours(shown);
    drawFixes({ withZones: !showsNeighbours(), chosen: shown?.wsta }); // a long label would lie among the votes
    drawCross();
  },
};
