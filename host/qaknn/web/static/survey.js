// The survey: where to stand, a capture with its progress, and what is covered.

import { byId, place, setOptions, setText, svg } from "./dom.js";
import { layers, redraw, showFloor, viewport } from "./map.js";
import { at, box } from "./room.js";
import { send } from "./server.js";
import { isOnFloor, named, state } from "./state.js";

const WIDE_GAP_M = 1.5;

let choice = null; // an RP's name, or a free spot. With neither, the next RP is the target.
let awaited = null; // the number of the capture whose end is to be announced
let audio = null;

function target() {
  const running = state.now.capture?.running && state.now.capture.rp;
  const wanted = running || choice;
  if (wanted && typeof wanted === "object") return wanted;
  return named("rps", wanted) ?? state.site.rps.find((rp) => !rp.done) ?? null;
}

function choose(wanted) {
  choice = wanted;
  byId("survey-view").parentElement.scrollTop = 0;
  showFloor(target()?.floor ?? state.floor);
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
  const [tone, volume] = [audio.createOscillator(), audio.createGain()];
  tone.frequency.value = succeeded ? 880 : 220;
  volume.gain.setValueAtTime(0.3, audio.currentTime);
  volume.gain.exponentialRampToValueAtTime(0.001, audio.currentTime + 0.6);
  tone.connect(volume).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.6);
}

function news({ rp, running, saved, wanted, seconds_left, silent_aps, trouble, error }) {
  if (error) return error;
  const silent = silent_aps.length ? ` Not heard: ${silent_aps.slice(0, 6).join(", ")}.` : "";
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

byId("capture").onclick = () => capture(false);
byId("redo").onclick = () => capture(true);
byId("stop").onclick = () => send("stop");
byId("drop").onclick = () => send("drop", { name: target().name });
byId("rp").onchange = (event) => choose(event.target.value);

export const survey = {
  pickable: ["rps"],

  get selected() {
    return { kind: "rps", name: target()?.name };
  },

  tap(spot, item) {
    if (state.now.capture?.running) return;
    choice = item ? item.name : { ...spot, floor: state.floor };
    redraw();
  },

  draw() {
    const aim = target();
    drawCoverage();
    if (aim && !aim.name && isOnFloor(aim)) {
      layers.over.append(svg("circle", { class: "pin", r: 17, ...at(viewport, aim) }));
    }
    const done = new Set(state.site.rps.filter((rp) => rp.done).map((rp) => rp.name));
    setOptions(byId("rp"), ["", ...state.site.rps.map((rp) => rp.name)],
      (rp) => (done.has(rp) ? `${rp} ✓` : rp || "Choose, or tap the map"));
    byId("rp").value = aim?.name ?? "";
    const idle = state.site.rps.length ? "Every RP is surveyed" : "There are no RPs yet";
    setText("target", !aim ? idle : aim.name ? `Stand at ${aim.name}` : "Stand here, for a new RP");
    setText("target-detail", !aim ? "Tap any place on the map to add one there." : [
      place(aim), aim.floor !== null && `floor ${aim.floor}`, aim.scans && `${aim.scans} scans so far`,
    ].filter(Boolean).join("; "));
  },

  update() {
    const { capture: last, wstas } = state.now;
    if (last?.running) awaited = last.number;
    else if (last && last.number === awaited) {
      awaited = null;
      ring(!last.error);
      return choose(last.saved === last.wanted ? null : last.rp);
    }
    const [aim, running] = [target(), Boolean(last?.running)];
    const focused = ["capture", "redo", "stop"].map(byId).find((node) => node === document.activeElement);
    Object.assign(byId("capture"), { hidden: running, disabled: !aim });
    setText("capture", aim?.done ? "Add scans" : "Capture");
    byId("stop").hidden = byId("progress").hidden = !running;
    byId("redo").hidden = byId("drop").hidden = running || !aim?.scans;
    if (focused?.hidden) byId(running ? "stop" : "capture").focus();
    if (last) Object.assign(byId("progress"), { max: last.wanted, value: last.saved });
    setText("capture-note", last ? news(last) : "");
    setOptions(byId("wsta"), wstas.map((wsta) => wsta.wsta));
    byId("wsta-row").hidden = wstas.length < 2;
  },
};
