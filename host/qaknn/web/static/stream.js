// What is happening now, as the server's stream tells it.

import { getJson, wake, watchChanges } from "./server.js";
import { addTab } from "./stream_worker.js";

export const TIMEOUT_MS = 3000; // the stream has an event at least once a second

/** @type {string | null} */
let subscribed = null; // the query that the stream was asked for, or null while this tab does not listen
/** @type {Now | null} */
let received = null;
let receivedAt = 0;
let isBroken = false;
let includesChanges = () => true; // whether `received` is newer than every change made here

function connect() {
  if (globalThis.SharedWorker) return new SharedWorker("stream_worker.js", { type: "module" }).port;
  const { port1, port2 } = new MessageChannel();
  addTab(port2);
  return port1;
}

const port = connect();
port.onmessage = (/** @type {MessageEvent<Now | null>} */ { data: event }) => {
  if (!event) {
    isBroken = true;
  } else if (subscribed !== null) {
    keepNewest(event);
    wake();
  }
};
addEventListener("pagehide", () => listen(null));

/** An event can be overtaken by the reply to a request. @param {Now} event */
function keepNewest(event) {
  if (received && event.moment < received.moment) return received;
  received = event;
  receivedAt = Date.now(); // which, unlike performance.now, goes on while the computer sleeps
  return event;
}

/** @param {string | null} query */
export function listen(query) {
  if (query === subscribed) return;
  port.postMessage(query);
  subscribed = query;
  isBroken = false;
  if (query === null) received = null;
}

export const hasFallenSilent = () => isBroken || (received !== null && Math.abs(Date.now() - receivedAt) > TIMEOUT_MS);

/**
 * It asks only when a stream begins, to learn why if it cannot, and once after a change made here.
 * @returns {Promise<Now>}
 */
export async function latestEvent() {
  const upToDate = watchChanges();
  let event = received;
  if (!event || (upToDate() && !includesChanges())) {
    event = keepNewest(await getJson("now", subscribed ?? "", { signal: AbortSignal.timeout(TIMEOUT_MS) }));
    includesChanges = upToDate;
  }
  const sinceS = Math.max(Date.now() - receivedAt, 0) / 1000;
  const wstas = event.wstas.map((fix) => ({ ...fix, age_s: fix.age_s === null ? null : fix.age_s + sinceS }));
  return { ...event, wstas };
}
