// Talking to the server.

import { byId } from "./dom.js";

let toastTimer;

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
export async function send(path, content = {}) {
  try {
    await ask(path, { method: "POST", body: content instanceof Blob ? content : JSON.stringify(content) });
    complain("");
    return true;
  } catch (error) {
    complain(error.message);
    return false;
  }
}
