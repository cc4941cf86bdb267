// Talking to the server, and what it last said.

import { complain, question, setNotice } from "./dom.js";

const CHOICE_NEEDED = 409;
const SLOW_MS = 700; // a change to a large site takes seconds

export const state = {
  site: null,
  now: null,
  revision: null, // of `site`, or null if that is to be fetched again
  outlook: null, // the error to expect, where there are positions
  wantedFloor: null,
  undoInLive: false, // Live offers Undo only for what was done there

  // The floor on show is always one that exists, whatever is undone or removed.
  get floor() {
    const { floors } = this.site;
    return floors.find((floor) => floor === this.wantedFloor) ?? floors[0] ?? null;
  },
};

export const isOnFloor = (item) => item.floor === null || state.floor === null || item.floor === state.floor;

export const named = (kind, name) => state.site[kind].find((item) => item.name === name);

export const planHere = () => state.site.plans.find((plan) => isOnFloor(plan) && plan.aspect);

// Those that are drawn on this floor, those that are labels of its RPs, and those that are only a name.
export function zoneNamesHere() {
  const drawn = state.site.zones.filter(isOnFloor).map((zone) => zone.name);
  const labels = state.site.rps.filter(isOnFloor).map((rp) => rp.zone);
  const rooms = state.site.rooms.filter((room) => room.only_a_name).map((room) => room.name);
  return [...new Set([...drawn, ...labels, ...rooms])].filter(Boolean);
}

// Resolves to a response that is no refusal.
export async function reach(address, options = {}) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server does not answer. Check that qaknn is still running.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: "The server failed. See its terminal." }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const ask = async (path, options) => (await reach(`page/${path}`, options)).json();

export let wake = () => {};

// A wait that ends early once there is news or a change is made, so that it shows at once.
export const pause = (ms) => new Promise((resolve) => {
  wake = resolve;
  setTimeout(resolve, ms);
});

let newest = { answered: true }; // the last change that was asked for

// Resolves to the content that the server took, or to null once the user knows why it did not.
// Changes go one at a time, so none overtakes another. Of a run with one `subject`, the last is enough.
// If the server needs a choice, each of `answers` is a button's text with what it adds to the content.
export function send(path, content = {}, { subject = null, answers = {} } = {}) {
  const before = newest;
  const change = { subject };
  before.outdated = subject !== null && subject === before.subject;
  newest = change;
  change.taken = Promise.resolve(before.taken)
    .then(() => (change.outdated ? content : post(path, content, answers)))
    .finally(() => {
      change.answered = true;
      if (subject === null) setTimeout(wake); // a drag would ask at every step
    });
  return change.taken;
}

// Calls the editor's method of that name.
export async function edit(action, content, options) {
  const taken = await send(`edit/${action}`, content, options);
  state.revision = null; // the page may have drawn a change that was then refused
  return taken;
}

// Returns a check: does an answer to a question asked now include every change made here?
export function watchChanges() {
  const answered = newest.answered && newest;
  return () => answered === newest;
}

async function post(path, content, answers) {
  const slow = setTimeout(setNotice, SLOW_MS, "saving", "Saving…");
  try {
    await ask(path, { method: "POST", body: content instanceof Blob ? content : JSON.stringify(content) }).finally(() => {
      clearTimeout(slow);
      setNotice("saving", "");
    });
    complain("");
    return content;
  } catch (error) {
    if (error.status !== CHOICE_NEEDED) {
      complain(error.message);
      return null;
    }
    const answer = await question(error.message, Object.keys(answers));
    return answer ? post(path, { ...content, ...answers[answer] }, {}) : null;
  }
}
