// Requests to the server. Every change that the page makes goes through `send`.

import { byId, messageOf, question, setNotice, showError } from "./dom.js";
import { markSiteStale, shownFloor } from "./state.js";

const NO_TOKEN = 401;
const CHOICE_NEEDED = 409;
const SLOW_MS = 700; // a change to a large site takes seconds

/**
 * @typedef {Record<string, unknown>} Content
 * @typedef {Record<string, Content>} Answers Each button's text, with what it adds to the content.
 * @typedef {{ subject?: string, answers?: Answers }} SendOptions
 * @typedef {{ subject?: string, outdated?: boolean, answered?: boolean, taken?: Promise<unknown> }} Change
 */

class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * Resolves to a response that is no refusal.
 * @param {string} address @param {RequestInit} [options]
 */
export async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server does not answer. Check that qaknn is still running.");
  });
  if (response.ok || response.status === NO_TOKEN) byId("sign-in").hidden = response.ok;
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: "The server failed. See its terminal." }));
  throw new Refusal(error, response.status);
}

/** @type {<Path extends keyof Replies>(path: Path, query?: string, options?: RequestInit) => Promise<Replies[Path]>} */
export const getJson = async (path, query = "", options = {}) =>
  (await request(`page/${path}${query}`, options)).json();

/** @type {<Path extends keyof Api>(path: Path, query?: string, options?: RequestInit) => Promise<Api[Path]>} */
export const getApi = async (path, query = "", options = {}) => (await request(`api/${path}${query}`, options)).json();

export const floorQuery = () => `?floor=${encodeURIComponent(shownFloor() ?? "")}`;

export let wake = () => {};

/** A wait that ends early at an event or a change, so that it shows at once. @type {(ms: number) => Promise<void>} */
export const pause = (ms) =>
  new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, ms);
  });

/** @type {Change} */
let newest = { answered: true };

/**
 * Resolves to what the user's answer added to the content, or to null once the user knows why it was refused.
 * Changes go one at a time, so none overtakes another. Of a run with one `subject`, the last is enough.
 * @param {string} path @param {Content | Blob} content @param {SendOptions} options
 */
export function send(path, content = {}, { subject, answers = {} } = {}) {
  const before = newest;
  /** @type {Change} */
  const change = { subject };
  before.outdated = subject !== undefined && subject === before.subject;
  newest = change;
  const taken = Promise.resolve(before.taken)
    .then(() => (change.outdated ? {} : post(path, content, answers)))
    .finally(() => {
      change.answered = true;
      if (subject === undefined) setTimeout(wake); // a drag would ask at every step
    });
  change.taken = taken;
  return /** @type {Promise<Content | null>} */ (taken);
}

/**
 * Calls the editor's method of that name.
 * @param {string} action @param {Content} [content] @param {SendOptions} [options]
 */
export async function edit(action, content, options) {
  const taken = await send(`edit/${action}`, content, options);
  markSiteStale(); // the page may have previewed a change that was then refused
  return taken;
}

// Returns a check: does the reply to a request made now include every change made here?
export function watchChanges() {
  const answered = newest.answered && newest;
  return () => answered === newest;
}

/** @param {string} path @param {Content | Blob} content @param {Answers} answers @returns {Promise<Content | null>} */
async function post(path, content, answers) {
  const slow = setTimeout(() => setNotice("saving", "Saving…"), SLOW_MS);
  const body = content instanceof Blob ? content : JSON.stringify(content);
  try {
    await request(`page/${path}`, { method: "POST", body })
      .then((response) => response.text())
      .finally(() => {
        clearTimeout(slow);
        setNotice("saving", "");
      });
    showError("");
    return {};
  } catch (error) {
    if (!(error instanceof Refusal && error.status === CHOICE_NEEDED)) {
      showError(messageOf(error));
      return null;
    }
    const added = answers[await question(error.message, Object.keys(answers))];
    return added && (await post(path, { ...content, ...added }, {})) ? added : null;
  }
}
