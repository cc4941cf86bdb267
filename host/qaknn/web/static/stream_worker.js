// One stream for all of a browser's tabs, since it allows only six connections to a server.
// This runs as a shared worker, or within the tab where the browser has none.

/** @type {Map<MessagePort, string>} */
const queries = new Map(); // of each tab that listens
/** @type {EventSource | undefined} */
let source;

/** @param {Now | null} event */
function broadcast(event) {
  for (const port of queries.keys()) port.postMessage(event);
}

// A new stream starts with an event, so no tab waits for its first.
function reopen() {
  source?.close();
  if (!queries.size) return;
  const parameters = [...new Set(queries.values())].filter(Boolean).map((query) => query.slice(1));
  source = new EventSource(`page/stream?${parameters.join("&")}`);
  source.onmessage = ({ data }) => broadcast(JSON.parse(data));
  source.onerror = () => {
    source?.close(); // the tabs ask again, also where the browser would give up
    broadcast(null);
  };
}

/**
 * A tab posts its query to listen, and null to stop. It gets each event, and null if the stream breaks.
 * @param {MessagePort} port
 */
export function addTab(port) {
  port.onmessage = ({ data: query }) => {
    if (query === null) queries.delete(port);
    else queries.set(port, query);
    reopen();
  };
}

addEventListener("connect", (event) => {
  for (const port of /** @type {MessageEvent} */ (event).ports) addTab(port);
});
