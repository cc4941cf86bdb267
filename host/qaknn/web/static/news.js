// What is happening now, as the server's stream tells it.

import { join } from "./feed.js";
import { ask, wake, watchChanges } from "./server.js";

export const PATIENCE_MS = 3000; // the stream speaks at least once a second

let wish = null; // the query that the stream was asked for, or null while this tab does not listen
let heard = null;
let heardAt = 0;
let isBroken = false;
let includesChanges = () => true; // whether `heard` is newer than every change made here

function connect() {
  if (globalThis.SharedWorker) return new SharedWorker("feed.js", { type: "module" }).port;
  const { port1, port2 } = new MessageChannel();
  join(port2);
  return port1;
}

const port = connect();
port.onmessage = ({ data: now }) => {
  if (!now) {
    isBroken = true;
  } else if (wish !== null) {
    hear(now);
    wake();
  }
};
addEventListener("pagehide", () => listen(null));

// An event can be overtaken by the answer to a question.
function hear(now) {
  if (heard && now.moment < heard.moment) return;
  heard = now;
  heardAt = Date.now(); // which, unlike performance.now, goes on while the computer sleeps
}

export function listen(query) {
  if (query === wish) return;
  port.postMessage(query);
  wish = query;
  isBroken = false;
  if (query === null) heard = null;
}

export const hasFallenSilent = () => isBroken || (heard !== null && Math.abs(Date.now() - heardAt) > PATIENCE_MS);

// It asks only when a stream begins, to learn why if it cannot, and once after a change made here.
export async function latest() {
  const upToDate = watchChanges();
  if (!heard || (upToDate() && !includesChanges())) {
    hear(await ask(`now${wish ?? ""}`, { signal: AbortSignal.timeout(PATIENCE_MS) }));
    includesChanges = upToDate;
  }
  const sinceS = Math.max(Date.now() - heardAt, 0) / 1000;
  const aged = (wsta) => ({ ...wsta, age_s: wsta.age_s === null ? null : wsta.age_s + sinceS });
  return { ...heard, wstas: heard.wstas.map(aged) };
}
