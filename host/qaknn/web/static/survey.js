// The survey at RPs: where to stand, a capture with its progress, and what is covered.

import { lastCapture, showExpectedError, showProgress, showWstaChoice, startCapture, transitionOf } from "./capture.js";
import {
  byId,
  dropdown,
  formatPoint,
  html,
  onClick,
  scrollPanelToTop,
  setChildren,
  setDisabled,
  setOptions,
  setText,
  showButtons,
} from "./dom.js";
import { drawFixes } from "./fixes.js";
import { drawGaps, widestGapM } from "./ground.js";
import { drawPin, layers, redraw, showFloor, viewport } from "./map.js";
import { edit, send } from "./server.js";
import { chooseFloor, isBusy, isOnFloor, named, now, shownFloor, site, zoneNamesHere } from "./state.js";
import { toPoint } from "./viewport.js";
import { drawWalks } from "./walk.js";

const SHORT_SCANS = 10;
const VOTING_SCANS = 50; // several windows, so that an RP can win several of QA-kNN's votes
const PAPER_SCANS = 220;

/** @typedef {Point & { floor: Floor, name?: string, scans?: number, done?: boolean }} Target An RP, or a free spot. */

/** @type {string | Target | null} */
let choice = null; // an RP's name, or a free spot. With neither, the next RP is the target.
/** @type {string[]} */
let skipped = []; // names of RPs, which now come last
/** @type {string[]} */
const visited = []; // names of the RPs that were captured or skipped here, for Back

const runningRp = () => (lastCapture("rp")?.running ? named(site.rps, now.capture?.name ?? null) : null);

// In the order that helps most.
function pendingRps() {
  const rps = site.rps.filter((rp) => !rp.done);
  return rps.sort((a, b) => skipped.indexOf(a.name) - skipped.indexOf(b.name) || (a.turn ?? 0) - (b.turn ?? 0));
}

/** Always on the floor that is shown, so that Capture never saves to another. @returns {Target | null} */
function currentTarget() {
  const chosen = typeof choice === "string" ? named(site.rps, choice) : choice;
  const onThisFloor = chosen && (chosen.name ? isOnFloor(chosen) : chosen.floor === shownFloor());
  return runningRp() ?? (onThisFloor ? chosen : pendingRps().find(isOnFloor)) ?? null;
}

// Where the survey goes on: this floor until it is done, and then the next.
const nextFloor = () => (currentTarget() ?? pendingRps()[0])?.floor ?? shownFloor();

/** @param {string | Target | null} wanted */
function choose(wanted) {
  choice = wanted;
  scrollPanelToTop();
  const rp = typeof wanted === "string" ? named(site.rps, wanted) : undefined;
  showFloor(rp?.floor ?? nextFloor());
}

/** @param {boolean} redo */
function capture(redo) {
  const target = currentTarget();
  if (!target) return null;
  const { name, x, y, floor } = target;
  return startCapture("capture", { where: name ?? { x, y, floor }, redo });
}

/** @param {string | undefined} name */
function leave(name) {
  if (name && visited.at(-1) !== name) visited.push(name);
  choose(null);
}

function skip() {
  const name = currentTarget()?.name;
  if (name) skipped = [...skipped.filter((other) => other !== name), name];
  leave(name);
}

function goBack() {
  const name = visited.pop() ?? null;
  skipped = skipped.filter((other) => other !== name);
  choose(name);
}

function drawScanChoices() {
  const { scans_per_capture: scans } = site;
  /** @type {Record<number, string>} */
  const words = { [SHORT_SCANS]: ", a short survey", [PAPER_SCANS]: ", as in the paper" };
  setOptions(
    byId("scans"),
    [...new Set([SHORT_SCANS, VOTING_SCANS, PAPER_SCANS, scans])],
    (count) => count + (words[count] ?? ""),
  );
  dropdown("scans").value = String(scans);
}

function drawCoverage() {
  const here = site.coverage.find(isOnFloor);
  const { rps } = site;
  const count = `${rps.filter((rp) => rp.done).length} of ${rps.length} RPs are surveyed.`;
  byId("suggest").hidden = !here;
  if (!here) return setText("coverage", count);
  setText(
    "coverage",
    `${count} The deeper the amber, the farther from any scan: ${widestGapM(here).toFixed(1)} m at most.`,
  );
  layers.under.replaceChildren(drawGaps(viewport, here));
  onClick("suggest", () => choose({ ...toPoint(here.best), floor: shownFloor() }));
}

// Each option's value is the editor's action and its arguments.
function drawRedoChoices() {
  /** @param {string} label @param {string} action */
  const option = (label, action, content = {}) => html("option", { value: JSON.stringify([action, content]) }, label);
  setChildren(byId("redo-what"), [
    option("The last round", "redo_round"),
    option("Everything", "redo_all"),
    ...zoneNamesHere().map((zone) => option(`The zone ${zone}`, "redo_zone", { zone, floor: shownFloor() })),
    ...site.aps.map(({ name }) => option(`The readings of ${name}`, "redo_ap", { name })),
  ]);
  byId("redoing").hidden = !site.rps.some((rp) => rp.scans);
}

/** @param {Target | null} target */
function drawTarget(target) {
  const [next] = target ? [] : pendingRps();
  if (target) {
    const floor = target.floor !== null && `floor ${target.floor}`;
    const scans = target.scans && `${target.scans} scans so far`;
    setText("target", target.name ? `Stand at ${target.name}` : "Stand here, for a new RP");
    setText("target-detail", [formatPoint(target), floor, scans].filter(Boolean).join("; "));
  } else if (next) {
    setText("target", "No RP is waiting on this floor");
    setText("target-detail", `The next is on floor ${next.floor}. Tap the map to add one here.`);
  } else {
    setText("target", site.rps.length ? "Every RP is surveyed" : "There are no RPs yet");
    setText("target-detail", "Tap any place on the map to add one there.");
  }
}

onClick("mark", async () => {
  const [action, content] = JSON.parse(dropdown("redo-what").value);
  if (await edit(action, content)) choose(null);
});
onClick("capture", () => capture(false));
onClick("redo", () => capture(true));
onClick("skip", skip);
onClick("back", goBack);
byId("scans").onchange = () => edit("set_scans_per_capture", { scans: Number(dropdown("scans").value) });
onClick("stop", () => send("stop"));
onClick("drop", () => edit("drop_captures", { rp: currentTarget()?.name }));
byId("rp").onchange = () => choose(dropdown("rp").value);

/** @type {View} */
export const surveyView = {
  pickable: () => ["rps"],
  destination: currentTarget,

  selected() {
    const name = currentTarget()?.name;
    return name ? { kind: "rps", name } : null;
  },

  enter() {
    chooseFloor(nextFloor());
  },

  tap(spot, item) {
    if (isBusy()) return;
    choice = item ? item.name : spot && { ...spot, floor: shownFloor() };
    redraw();
  },

  draw() {
    const target = currentTarget();
    drawCoverage();
    layers.under.append(...drawWalks());
    drawRedoChoices();
    drawScanChoices();
    drawTarget(target);
    if (target && !target.name) layers.over.append(drawPin(target));
    const done = new Set(site.rps.filter((rp) => rp.done).map((rp) => rp.name));
    setOptions(byId("rp"), ["", ...site.rps.map((rp) => rp.name)], (rp) =>
      done.has(rp) ? `${rp} ✓` : rp || "Choose, or tap the map",
    );
    dropdown("rp").value = target?.name ?? "";
  },

  update() {
    const last = lastCapture("rp");
    const running = Boolean(last?.running);
    const transition = transitionOf(last);
    if (last && transition) return transition === "ended" && last.complete ? leave(last.name) : choose(last.name);
    const capturing = runningRp();
    if (capturing && !isOnFloor(capturing)) return showFloor(capturing.floor);
    const target = currentTarget();
    for (const id of ["floor", "rp", "scans"]) setDisabled(id, running);
    drawFixes({ destination: target });
    setDisabled("capture", !target || (!running && isBusy()));
    setText("capture", target?.done ? "Add scans" : "Capture");
    showButtons({
      capture: !running,
      stop: running,
      redo: !running && target?.scans,
      drop: !running && target?.scans,
      skip: !running && target && pendingRps().some((rp) => rp !== target),
      back: !running && visited.length,
    });
    showProgress(last, "progress", "capture-note");
    showExpectedError("survey-expected-error");
    showWstaChoice();
  },
};
