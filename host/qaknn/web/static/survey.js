// The survey: where to stand, a capture with its progress, and what is covered.

import { byId, html, place, setChildren, setOptions, setText, svg } from "./dom.js";
import { drawFixes } from "./live.js";
import { layers, redraw, showFloor, viewport } from "./map.js";
import { at, box } from "./room.js";
import { edit, isOnFloor, named, send, state, zoneNamesHere } from "./server.js";

const WIDE_GAP_M = 1.5;

let choice = null; // an RP's name, or a free spot. With neither, the next RP is the target.
let awaited = null; // the number of the capture whose end is to be announced
let audio = null;

const runningRp = () => (state.now.capture?.running ? named("rps", state.now.capture.rp) : null);

const pendingRps = () => state.site.rps.filter((rp) => !rp.done);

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

async function capture(redo) {
  audio ??= new AudioContext(); // browsers allow sound only if a tap asked for it
  const { name, x, y, floor } = target();
  const expected = (state.now.capture?.number ?? 0) + 1;
  const order = { where: name ?? { x, y, floor }, wsta: byId("wsta").value || null, redo };
  if (await send("capture", order)) awaited = expected;
}

function ring(succeeded) {
  navigator.vibrate?.(200);
  if (!audio) return;
  const tone = audio.createOscillator();
  const volume = audio.createGain();
  tone.frequency.value = succeeded ? 880 : 220;
  volume.gain.setValueAtTime(0.3, audio.currentTime);
  volume.gain.exponentialRampToValueAtTime(0.001, audio.currentTime + 0.6);
  tone.connect(volume).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.6);
}

function news({ rp, running, saved, wanted, complete, seconds_left, silent_aps, trouble, error }) {
  if (error) return error;
  const silent = silent_aps.length ? ` Not heard: ${silent_aps.slice(0, 6).join(", ")}.` : "";
  if (!running && !saved) return complete ? "" : `The last capture at ${rp} was stopped, and is not used.`;
  if (!running) return `${rp}: ${saved} scans saved.${silent}`;
  if (trouble) return `${trouble} Still trying.`;
  const left = seconds_left === null ? "" : `, ${Math.ceil(seconds_left)} s left`;
  return `Hold still: ${saved} of ${wanted} scans${left}.${silent}`;
}

function drawCoverage() {
  const here = state.site.coverage.find(isOnFloor);
  const { rps } = state.site;
  const count = `${rps.filter((rp) => rp.done).length} of ${rps.length} RPs are surveyed.`;
  byId("suggest").hidden = !here;
  if (!here) return setText("coverage", count);
  const widest = Math.max(...here.cells.map(([, , gap]) => gap));
  setText("coverage", `${count} The deeper the amber, the farther from one: ${widest.toFixed(1)} m at most.`);
  const [width, depth] = here.cell_m;
  layers.under.replaceChildren(...here.cells.map(([x, y, gap]) => svg("rect", {
    class: "gap",
    opacity: 0.45 * (gap / Math.max(widest, WIDE_GAP_M)),
    ...box(viewport, x - width / 2, y - depth / 2, width, depth),
  })));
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
    if (state.now.capture?.running) return;
    choice = item ? item.name : { ...spot, floor: state.floor };
    redraw();
  },

  draw() {
    const aim = target();
    drawCoverage();
    drawRedoChoices();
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
    const { capture: last, wstas } = state.now;
    const running = Boolean(last?.running);
    if (running && awaited !== last.number) { // begun here or on another screen
      awaited = last.number;
      return choose(last.rp);
    }
    if (runningRp() && !isOnFloor(runningRp())) return showFloor(runningRp().floor);
    if (!running && last && last.number === awaited) {
      awaited = null;
      ring(!last.error);
      return choose(last.complete ? null : last.rp);
    }
    const aim = target();
    byId("floor").disabled = running;
    byId("rp").disabled = running;
    drawFixes();
    const focused = ["capture", "redo", "stop"].map(byId).find((node) => node === document.activeElement);
    byId("capture").hidden = running;
    byId("capture").disabled = !aim;
    setText("capture", aim?.done ? "Add scans" : "Capture");
    for (const id of ["stop", "progress"]) byId(id).hidden = !running;
    for (const id of ["redo", "drop"]) byId(id).hidden = running || !aim?.scans;
    if (focused?.hidden) byId(running ? "stop" : "capture").focus();
    if (last) Object.assign(byId("progress"), { max: last.wanted, value: last.saved });
    setText("capture-note", last ? news(last) : "");
    setOptions(byId("wsta"), wstas.map((wsta) => wsta.wsta));
    byId("wsta-row").hidden = wstas.length < 2;
  },
};
