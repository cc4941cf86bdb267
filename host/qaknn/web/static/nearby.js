// The devices that have no name yet, loudest first, and the picking of one.

import { byId, counted, html, onChoice, setAttributes, setDisabled, setNotice, setText, setTextOf } from "./dom.js";
import { request } from "./server.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const HOLD_MS = 3000; // after a touch, for the tap that may follow it
const OVERTAKING_DB = 6; // levels flicker by less, and that must not shuffle the list
const MOST_ROWS = 60;

const list = byId("nearby");

/** @type {{ device: NearbyDevice, isGone: boolean, node: HTMLElement }[]} */
let rows = [];
/** @type {string | null} */
export let picked = null; // an identity
let nextPollAt = 0;
let heldUntil = 0;

function isHeld() {
  const isPointedAt = matchMedia("(hover: hover)").matches && list.matches(":hover");
  const isInUse = list.matches(":active, :has(:focus-visible)");
  return picked !== null || isPointedAt || isInUse || performance.now() < heldUntil;
}

/** @param {NearbyDevice} device */
function makeRow(device) {
  const parts = ["identity", "level", "quiet", "caution"].map((name) => html("span", { class: name }));
  return { device, isGone: false, node: html("button", { value: device.identity }, ...parts) };
}

/** An insertion sort, in which a row passes only those that are clearly fainter. @param {typeof rows} unsorted */
function loudestFirst(unsorted) {
  /** @type {typeof rows} */
  const sorted = [];
  for (const row of unsorted) {
    const fainter = sorted.findIndex((other) => row.device.rssi_dbm - other.device.rssi_dbm >= OVERTAKING_DB);
    sorted.splice(fainter < 0 ? sorted.length : fainter, 0, row);
  }
  return sorted;
}

/** While the list is held, no row moves or goes, and new ones come last. @param {readonly NearbyDevice[]} devices */
function merge(devices) {
  const heard = new Map(devices.map((device) => [device.identity, device]));
  for (const row of rows) {
    row.device = heard.get(row.device.identity) ?? row.device;
    row.isGone = !heard.delete(row.device.identity);
  }
  rows = [...rows, ...[...heard.values()].map(makeRow)].slice(0, MOST_ROWS);
  if (!isHeld()) rows = loudestFirst(rows.filter((row) => !row.isGone));
}

function showRows() {
  for (const node of [...list.children]) if (!rows.some((row) => row.node === node)) node.remove();
  for (const [index, { device, isGone, node }] of rows.entries()) {
    const texts = {
      identity: device.identity,
      level: isGone ? "–" : `${device.rssi_dbm} dBm`,
      quiet: isGone ? "No longer among the loudest" : `Loudest at ${device.receiver}`,
      caution: device.caution ?? "",
    };
    for (const [name, text] of Object.entries(texts)) setTextOf(node.querySelector(`.${name}`), text);
    setAttributes(node, { "aria-pressed": device.identity === picked });
    if (list.children[index] !== node) list.insertBefore(node, list.children[index] ?? null);
  }
  setText("picked", picked ?? "Pick a device above.");
}

// It is called only while the list is on show.
export async function pollNearby() {
  if (document.hidden || performance.now() < nextPollAt) return;
  nextPollAt = Number.POSITIVE_INFINITY;
  /** @type {Nearby} */
  const { devices, skipped } = await request("api/nearby", { signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then((response) => response.json())
    .catch(() => ({ devices: [], skipped: 0 })); // the red bar says why
  nextPollAt = performance.now() + POLL_MS;
  merge(devices);
  showRows();
  setNotice("skipped", skipped ? `${counted(skipped, "message")} from receivers made no sense.` : "");
}

/** @param {string | null} identity */
export function pick(identity) {
  picked = identity;
  setDisabled("new-tag-fields", picked === null);
  showRows();
  if (picked) byId("new-tag-name").focus();
}

export function forgetNearby() {
  rows = [];
  nextPollAt = 0;
  pick(null);
}

onChoice("nearby", (identity) => pick(identity === picked ? null : identity));
for (const type of ["touchstart", "touchmove", "touchend", "scroll"]) {
  const hold = () => {
    heldUntil = performance.now() + HOLD_MS;
  };
  list.addEventListener(type, hold, { passive: true });
}
