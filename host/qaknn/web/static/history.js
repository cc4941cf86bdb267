// The History view: a period, a slider that replays it, and asking the server for just what is on show.

import { hideHeat, showHeat } from "./belief.js";
import { byId, dropdown, messageOf, onClick, setAttributes, setNotice, setText, withoutBackticks } from "./dom.js";
import { FEW_WSTAS, wstaColour } from "./fixes.js";
import { showFloor } from "./map.js";
import { drawMoment, showRoomsAt } from "./replay.js";
import { getApi, getJson } from "./server.js";
import { shownFloor, site } from "./state.js";
import { Timeline } from "./timelines.js";
import { formatClock, formatDay, formatMoment, formatRecent, periodOf, todayAsValue } from "./times.js";

const PLAY_S = 60; // that a replay of the whole period takes
const FRAME_MS = 100;
const TRAIL_S = 600; // a longer one is a tangle
const SWITCHED_OFF = "This site keeps no history: site.toml has days = 0 under [history].";
const EMPTY = "There is no history yet. It begins once the server has located something.";

const periodChoice = dropdown("period");
const dayField = byId("day", HTMLInputElement);
const slider = byId("moment", HTMLInputElement);
const heatSwitch = byId("time-spent", HTMLInputElement);

/**
 * All that belongs to one choice of period. An answer goes to the choice that asked for it,
 * so one that comes after a later choice is never seen.
 * @typedef {object} Choice
 * @property {Period} period
 * @property {Period} replayed The part of it that the history reaches.
 * @property {AbortController} controller
 * @property {readonly string[]} wstas
 * @property {Timeline[]} timelines
 * @property {Set<Timeline>} asked The timelines that have been asked for.
 * @property {Moment} moment
 * @property {string} momentKey What the last request for a moment asked.
 * @property {boolean} awaitsMoment
 * @property {Heat | null} heat
 * @property {string} heatQuery
 */

let choice = newChoice();
let chosen = ""; // the WSTA whose floor, totals and heat map are shown
/** @type {Floor} */
let floorOfChosen = null;
let player = 0; // the timer, while it plays

/** @returns {Choice} */
function newChoice() {
  const period = periodOf(periodChoice.value, dayField.value);
  return {
    period,
    replayed: period,
    controller: new AbortController(),
    wstas: [],
    timelines: [],
    asked: new Set(),
    moment: { fixes: [], spans: [] },
    momentKey: "",
    awaitsMoment: false,
    heat: null,
    heatQuery: "",
  };
}

/** @param {Record<string, string | number>} fields */
const queryOf = (fields) => `?${new URLSearchParams(Object.entries(fields).map(([key, value]) => [key, `${value}`]))}`;
/** @param {string} wsta */
const colourOf = (wsta) => wstaColour(wsta, choice.wstas.indexOf(wsta));
const isCrowd = () => choice.wstas.length > FEW_WSTAS;
const hasMap = () => site.gives_positions;

/** @param {(own: Choice, options: RequestInit) => Promise<void>} ask */
async function forThisChoice(ask) {
  const own = choice;
  const { signal } = own.controller;
  try {
    await ask(own, { signal });
  } catch (error) {
    if (signal.aborted) return;
    setPlaying(false);
    setNotice("history-note", `${withoutBackticks(messageOf(error))} Choose Refresh to try again.`);
  }
  if (!signal.aborted) update();
}

function abandonChoice() {
  choice.controller.abort();
  inSight.disconnect();
  setPlaying(false);
}

function choosePeriod() {
  abandonChoice();
  dayField.hidden = periodChoice.value !== "day";
  dayField.max = todayAsValue();
  dayField.value ||= dayField.max;
  choice = newChoice();
  floorOfChosen = null;
  setNotice("history-note", "");
  update();
  forThisChoice(async (own, options) => {
    const kept = await getApi("history", "", options);
    if (own !== choice) return;
    const why = whyEmpty(kept, own.period);
    setNotice("history-note", why || (kept.days === 0 ? `${SWITCHED_OFF} This is what was kept before.` : ""));
    if (!why) showPeriod(kept);
  });
}

/** @param {Kept} kept @param {Period} period */
function whyEmpty({ start, end, days }, period) {
  if (start === null || end === null) return days === 0 ? SWITCHED_OFF : EMPTY;
  if (start < period.end && period.start < Math.min(end, period.end)) return "";
  return `Nothing is kept of this period. The history runs from ${formatRecent(start)} to ${formatRecent(end)}.`;
}

/** @param {Kept} kept */
function showPeriod({ wstas: names, start, end }) {
  const wstas = [...names].sort(new Intl.Collator(undefined, { numeric: true }).compare);
  const { period } = choice;
  if (!wstas.includes(chosen)) chosen = wstas[0] ?? "";
  choice.replayed = { start: Math.max(period.start, start ?? 0), end: Math.min(period.end, end ?? period.end) };
  choice.wstas = wstas;
  choice.timelines = wstas.map((wsta) => new Timeline(wsta, period, (time) => onTimelineTap(wsta, time)));
  byId("timelines").replaceChildren(...choice.timelines.map(({ node }) => node));
  for (const { node } of choice.timelines) inSight.observe(node);
  setAttributes(slider, { min: period.start, max: period.end });
  slider.valueAsNumber = Math.floor(end ?? period.end);
  const format = periodChoice.value === "week" ? formatDay : formatClock;
  setText("period-start", format(period.start));
  setText("period-middle", format((period.start + period.end) / 2));
  setText("period-end", format(period.end));
}

/** @param {string} wsta @param {number | null} time */
function onTimelineTap(wsta, time) {
  chosen = wsta;
  floorOfChosen = null;
  if (time !== null) slider.valueAsNumber = time;
  update();
}

// A timeline is asked for once it is scrolled into sight.
const inSight = new IntersectionObserver((entries) => {
  const seen = entries.filter((entry) => entry.isIntersecting).map((entry) => entry.target);
  for (const timeline of choice.timelines) if (seen.includes(timeline.node)) askForTimeline(timeline);
});

/** @param {Timeline} timeline */
function askForTimeline(timeline) {
  if (choice.asked.has(timeline)) return;
  choice.asked.add(timeline);
  forThisChoice(async ({ period }, options) => {
    timeline.fill(await getJson("timeline", queryOf({ wsta: timeline.wsta, ...period }), options));
  });
}

// One request at a time, so that a drag of the slider neither floods the server nor is answered out of order.
function askForMoment() {
  const time = slider.valueAsNumber;
  const from = Math.max(time - TRAIL_S, choice.period.start);
  const trailQuery = hasMap() && from < time ? queryOf({ from, to: time, ...(isCrowd() && { wsta: chosen }) }) : "";
  const key = `${time}${trailQuery}`;
  if (choice.awaitsMoment || key === choice.momentKey) return;
  choice.momentKey = key;
  choice.awaitsMoment = true;
  forThisChoice(async (own, options) => {
    try {
      const [fixes, spans] = await Promise.all([
        getApi("history/at", queryOf({ time }), options),
        trailQuery ? getApi("history/trail", trailQuery, options) : [],
      ]);
      own.moment = { fixes, spans };
    } catch (error) {
      own.moment = { fixes: [], spans: [] }; // another time's dots must not pass for this one's
      throw error;
    } finally {
      own.awaitsMoment = false;
    }
  });
}

function askForHeat() {
  const isWanted = heatSwitch.checked && hasMap();
  const query = isWanted ? queryOf({ wsta: chosen, floor: shownFloor() ?? "", ...choice.period }) : "";
  if (query === choice.heatQuery) return;
  choice.heatQuery = query;
  choice.heat = null;
  if (!query) return;
  forThisChoice(async (own, options) => {
    const heat = await getJson("time-spent", query, options);
    if (query === own.heatQuery) own.heat = heat;
  });
}

function showSlider() {
  const { period, timelines } = choice;
  const time = slider.valueAsNumber;
  setText("moment-text", formatMoment(time));
  setAttributes(slider, { "aria-valuetext": formatMoment(time) });
  setAttributes(byId("timelines"), {
    style: `--moment: ${(100 * (time - period.start)) / (period.end - period.start)}%`,
  });
  for (const timeline of timelines) timeline.show(time, timeline.wsta === chosen, colourOf(timeline.wsta));
}

function update() {
  const { moment, timelines } = choice;
  const floor = moment.fixes.find((fix) => fix.wsta === chosen)?.floor ?? null;
  if (floor !== null && floor !== floorOfChosen) {
    floorOfChosen = floor;
    return showFloor(floor);
  }
  const timeline = timelines.find(({ wsta }) => wsta === chosen);
  byId("replay").hidden = !timeline;
  byId("replay").classList.toggle("many", isCrowd());
  byId("past-rooms").hidden = hasMap();
  if (timeline) {
    askForTimeline(timeline);
    askForMoment();
    askForHeat();
    showSlider();
    timeline.showTotals();
  }
  if (choice.heat) showHeat(choice.heat, `Time spent by ${chosen}`, colourOf(chosen));
  else hideHeat();
  if (hasMap()) drawMoment(moment, { chosen, isCrowd: isCrowd(), colourOf });
  else showRoomsAt(moment, colourOf);
}

/** @param {boolean} plays */
function setPlaying(plays) {
  const { start, end } = choice.replayed;
  clearInterval(player);
  player = plays ? setInterval(playFrame, FRAME_MS) : 0;
  setText("play", plays ? "Pause" : "Play");
  const isOver = end - slider.valueAsNumber < Math.max((end - start) / PLAY_S, 1);
  if (plays && (isOver || slider.valueAsNumber < start)) slider.valueAsNumber = start;
}

function playFrame() {
  const { start, end } = choice.replayed;
  if (choice.awaitsMoment) return; // or the slider would run ahead of the map
  slider.valueAsNumber += Math.ceil(((end - start) / PLAY_S) * (FRAME_MS / 1000));
  if (slider.valueAsNumber >= end) setPlaying(false);
  update();
}

periodChoice.onchange = choosePeriod;
dayField.onchange = () => dayField.value && choosePeriod();
slider.oninput = update;
heatSwitch.onchange = update;
onClick("refresh-history", choosePeriod);
onClick("play", () => setPlaying(!player));

/** @type {View} */
export const historyView = {
  needsMap: hasMap,
  enter: choosePeriod,
  leave: abandonChoice,
  draw() {},
  update,
};
