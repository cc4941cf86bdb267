// What the server last said, and the floor on show. Other modules can only read these, or call a function here.

/** @type {Site} */
export let site;
/** @type {Now} */
export let now;

/** @type {string | null} */
let revision = null; // of `site`, or null if that is to be fetched again
/** @type {Floor} */
let wantedFloor = null;

// Until then there is no `site` or `now`, and no view is drawn.
export const isLoaded = () => now !== undefined;

/** @param {Now} latest */
export const isSiteStale = (latest) => latest.revision !== revision;

export function markSiteStale() {
  revision = null;
}

/** @param {Site} latestSite @param {Now} latest */
export function receive(latestSite, latest) {
  site = latestSite;
  now = latest;
  revision = latest.revision;
}

/** @param {Now} latest */
export function receiveFixes({ wstas, heats, neighbours }) {
  now = { ...now, wstas, heats, neighbours };
}

/** An old position must never pass for a current one. @param {string} reason */
export function forgetFixes(reason) {
  markSiteStale();
  if (!isLoaded()) return;
  const unknown = { x: null, y: null, zone: null, age_s: null, pace: "", rssi_dbm: {}, dead_aps: [] };
  now = {
    ...now,
    receivers: {},
    neighbours: [],
    wstas: now.wstas.map((fix) => ({ ...fix, ...unknown, status: "lost", trouble: reason })),
  };
}

/**
 * A preview shows a change that was just sent, until the server's own word replaces it.
 * @param {Partial<Pick<Now, "method" | "k" | "simulated">>} changes
 */
export function previewNow(changes) {
  now = { ...now, ...changes };
}

/** @param {"aps" | "rps" | "zones"} kind @param {Ap | Rp | Zone} entry @param {Partial<Ap | Rp | Zone>} changes */
export function previewEntry(kind, entry, changes) {
  site = { ...site, [kind]: site[kind].map((each) => (each === entry ? { ...each, ...changes } : each)) };
}

/** @param {Floor} floor */
export function chooseFloor(floor) {
  wantedFloor = floor;
}

// It is always one that exists, whatever is undone or removed.
export const shownFloor = () => site.floors.find((floor) => floor === wantedFloor) ?? site.floors[0] ?? null;

/** @param {{ floor: Floor }} item */
export const isOnFloor = ({ floor }) => floor === null || shownFloor() === null || floor === shownFloor();

/** @type {<T extends { x: number | null, y: number | null }>(item: T) => item is T & Point} */
export const isPlaced = (item) => item.x !== null;

/** @type {<T extends { name: string }>(entries: readonly T[], name: string | null) => T | undefined} */
export const named = (entries, name) => entries.find((entry) => entry.name === name);

export const isBusy = () => Boolean(now.capture?.running || now.walk?.running);

/** @param {string} name */
export const hasWsta = (name) => now.wstas.some((fix) => fix.wsta === name);

/** @param {string} wsta */
export const isTag = (wsta) => named(site.tags, wsta) !== undefined;

export const receivers = () => site.aps.filter((ap) => ap.receiver);

export const usesTags = () => site.tags.length > 0 || receivers().length > 0;

/** @param {string} zone */
export const hasReceiver = (zone) => site.aps.some((ap) => ap.receiver && ap.zone === zone);

// Nothing says yet whether it is for Wi-Fi or for tags.
export const isBare = () => site.lacks_aps && now.wstas.every((fix) => isTag(fix.wsta));

export const planHere = () => site.plans.find((plan) => isOnFloor(plan) && plan.aspect);

// Those that are drawn on this floor, those that are labels of its RPs, and those that are only a name.
export function zoneNamesHere() {
  const drawn = site.zones.filter(isOnFloor).map((zone) => zone.name);
  const labels = site.rps.filter(isOnFloor).flatMap((rp) => rp.zone ?? []);
  const rooms = site.rooms.filter((room) => room.only_a_name).map((room) => room.name);
  return [...new Set([...drawn, ...labels, ...rooms])];
}
