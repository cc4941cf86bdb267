// Talking to the server.

import { byId } from "./dom.js";

let toastTimer;
let newest = { answered: true }; // the last change that was asked for

export function complain(message) {
  byId("toast").textContent = message;
  byId("toast").hidden = !message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), 9000);
}

export async function ask(path, options = {}) {
  const response = await fetch(`page/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Check that qaknn is still running.");
  });
  const answer = await response.json().catch(() => ({ error: "The server failed. See its terminal." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Resolves to whether it worked. If it did not, the user has been told why.
// Changes go one at a time, so none overtakes another. Of a run with one `subject`, the last is enough.
export function send(path, content = {}, subject = null) {
  const [before, change] = [newest, { subject }];
  before.outdated = subject !== null && subject === before.subject;
  newest = change;
  change.worked = Promise.resolve(before.worked)
    .then(() => change.outdated || post(path, content))
    .finally(() => (change.answered = true));
  return change.worked;
}

// Returns a check: does an answer to a question asked now include every change made here?
export function watchChanges() {
  const answered = newest.answered && newest;
  return () => answered === newest;
}

async function post(path, content) {
  try {
    await ask(path, { method: "POST", body: content instanceof Blob ? content : JSON.stringify(content) });
    complain("");
    return true;
  } catch (error) {
    complain(error.message);
    return false;
  }
}
