// The survey at RPs: where to stand, a capture with its progress, and what is covered.

import { isBusy, lastCapture, news, orderCapture, showButtons, showOutlook, showWstaChoice, turnOf } from "./capture.js";
import { drawGaps, widestGapM } from "./coverage.js";
import { byId, html, place, setChildren, setOptions, setText, svg } from "./dom.js";
import { drawFixes } from "./live.js";
import { layers, redraw, showFloor, viewport } from "./map.js";
import { at } from "./room.js";
import { edit, isOnFloor, named, send, state, zoneNamesHere } from "./server.js";
import { drawWalks } from "./walk.js";

const SHORT_SCANS = 10;
const PAPER_SCANS = 220;

let choice = null; // an RP's name, or a free spot. With neither, the next RP is the target.
let skipped = []; // names of RPs, which now come last
const left = []; // names of the RPs that were captured or skipped here, for Back

const runningRp = () => (lastCapture("rp")?.running ? named("rps", state.now.capture.name) : null);

// In the order that helps most.
function pendingRps() {
  const rps = state.site.rps.filter((rp) => !rp.done);
  return rps.sort((a, b) => skipped.indexOf(a.name) - skipped.indexOf(b.name) || a.turn - b.turn);
}

// Always on the floor that is shown, so that Capture never saves to another.
function target() {
  const chosen = typeof choice === "string" ? named("rps", choice) : choice;
  const onThisFloor = chosen && (chosen.name ? isOnFloor(chosen) : chosen.floor === state.floor);
  return runningRp() ?? (onThisFloor ? chosen : pendingRps().find(isOnFloor)) ?? null;
}

// Where the survey goes on: this floor until it is done, and then the next.
const nextFloor = () => (target() ?? pendingRps()[0])?.floor ?? state.floor;

function choose(wanted) {
  choice = wanted;
  byId("survey-view").parentElement.scrollTop = 0;
  showFloor(named("rps", wanted)?.floor ?? nextFloor());
}

function capture(redo) {
  const { name, x, y, floor } = target();
  orderCapture("capture", { where: name ?? { x, y, floor }, redo });
}

function leave(name) {
  if (name && left.at(-1) !== name) left.push(name);
  choose(null);
}

function skip() {
  const { name } = target();
  if (name) skipped = [...skipped.filter((other) => other !== name), name];
  leave(name);
}

function goBack() {
  const name = left.pop();
  skipped = skipped.filter((other) => other !== name);
  choose(name);
}

function drawScanChoices() {
  const { scans_per_capture: scans } = state.site;
  const words = { [SHORT_SCANS]: ", a short survey", [PAPER_SCANS]: ", as in the paper" };
  setOptions(byId("scans"), [...new Set([SHORT_SCANS, PAPER_SCANS, scans])], (count) => count + (words[count] ?? ""));
  byId("scans").value = scans;
}

function drawCoverage() {
  const here = state.site.coverage.find(isOnFloor);
  const { rps } = state.site;
  const count = `${rps.filter((rp) => rp.done).length} of ${rps.length} RPs are surveyed.`;
  byId("suggest").hidden = !here;
  if (!here) return setText("coverage", count);
  setText("coverage", `${count} The deeper the amber, the farther from any scan: ${widestGapM(here).toFixed(1)} m at most.`);
  layers.under.replaceChildren(drawGaps(viewport, here));
  byId("suggest").onclick = () => choose({ x: here.best[0], y: here.best[1], floor: state.floor });
}

// Each option's value is the editor's action and its arguments.
function drawRedoChoices() {
  const option = (label, action, content = {}) => html("option", { value: JSON.stringify([action, content]) }, label);
  setChildren(byId("redo-what"), [
    option("The last round", "redo_round"),
    option("Everything", "redo_all"),
    ...zoneNamesHere().map((zone) => option(`The zone ${zone}`, "redo_zone", { zone, floor: state.floor })),
    ...state.site.aps.map(({ name }) => option(`The readings of ${name}`, "redo_ap", { name })),
  ]);
  byId("redoing").hidden = !state.site.rps.some((rp) => rp.scans);
}

function drawTarget(aim) {
  if (aim) {
    const floor = aim.floor !== null && `floor ${aim.floor}`;
    const scans = aim.scans && `${aim.scans} scans so far`;
    setText("target", aim.name ? `Stand at ${aim.name}` : "Stand here, for a new RP");
    setText("target-detail", [place(aim), floor, scans].filter(Boolean).join("; "));
  } else if (pendingRps().length) {
    setText("target", "No RP is waiting on this floor");
    setText("target-detail", `The next is on floor ${pendingRps()[0].floor}. Tap the map to add one here.`);
  } else {
    setText("target", state.site.rps.length ? "Every RP is surveyed" : "There are no RPs yet");
    setText("target-detail", "Tap any place on the map to add one there.");
  }
}

byId("mark").onclick = async () => {
  const [action, content] = JSON.parse(byId("redo-what").value);
  if (await edit(action, content)) choose(null);
};
byId("capture").onclick = () => capture(false);
byId("redo").onclick = () => capture(true);
byId("skip").onclick = skip;
byId("back").onclick = goBack;
byId("scans").onchange = (event) => edit("set_scans_per_capture", { scans: Number(event.target.value) });
byId("stop").onclick = () => send("stop");
byId("drop").onclick = () => edit("drop_captures", { rp: target().name });
byId("rp").onchange = (event) => choose(event.target.value);

export const survey = {
  pickable: ["rps"],

  get selected() {
    return { kind: "rps", name: target()?.name };
  },

  enter() {
    state.wantedFloor = nextFloor();
  },

  tap(spot, item) {
    if (isBusy()) return;
    choice = item ? item.name : { ...spot, floor: state.floor };
    redraw();
  },

  draw() {
    const aim = target();
    drawCoverage();
    layers.under.append(...drawWalks());
    drawRedoChoices();
    drawScanChoices();
    drawTarget(aim);
    if (aim && !aim.name) {
      layers.over.append(svg("circle", { class: "pin", r: 17, ...at(viewport, aim) }));
    }
    const done = new Set(state.site.rps.filter((rp) => rp.done).map((rp) => rp.name));
    setOptions(byId("rp"), ["", ...state.site.rps.map((rp) => rp.name)],
      (rp) => (done.has(rp) ? `${rp} ✓` : rp || "Choose, or tap the map"));
    byId("rp").value = aim?.name ?? "";
  },

  update() {
    const last = lastCapture("rp");
    const running = Boolean(last?.running);
    const turn = turnOf(last);
    if (turn) return turn === "ended" && last.complete ? leave(last.name) : choose(last.name);
    if (runningRp() && !isOnFloor(runningRp())) return showFloor(runningRp().floor);
    const aim = target();
    for (const id of ["floor", "rp", "scans"]) byId(id).disabled = running;
    drawFixes();
    byId("capture").disabled = !aim || (!running && isBusy());
    setText("capture", aim?.done ? "Add scans" : "Capture");
    showButtons({
      capture: !running,
      stop: running,
      redo: !running && aim?.scans,
      drop: !running && aim?.scans,
      skip: !running && aim && pendingRps().some((rp) => rp !== aim),
      back: !running && left.length,
    });
    byId("progress").hidden = !running;
    if (last) Object.assign(byId("progress"), { max: last.wanted, value: last.saved });
    setText("capture-note", last ? news(last) : "");
    showOutlook("survey-outlook");
    showWstaChoice();
  },
};
