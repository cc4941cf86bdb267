// One stream for all of a browser's tabs, since it allows only six connections to a server.
// This runs as a shared worker, or within the tab where the browser has none.

const wishes = new Map(); // for each tab that listens, its query
let source = null;

function tell(news) {
  for (const port of wishes.keys()) port.postMessage(news);
}

// A new stream starts with an event, so no tab waits for its first.
function reopen() {
  source?.close();
  if (!wishes.size) return;
  const queries = [...new Set(wishes.values())].filter(Boolean).map((query) => query.slice(1));
  source = new EventSource(`page/stream?${queries.join("&")}`);
  source.onmessage = ({ data }) => tell(JSON.parse(data));
  source.onerror = () => {
    source.close(); // the tabs ask again, also where the browser would give up
    tell(null);
  };
}

// A tab posts its query to listen, and null to stop. It gets each event, and null if the stream breaks.
export function join(port) {
  port.onmessage = ({ data: query }) => {
    if (query === null) wishes.delete(port);
    else wishes.set(port, query);
    reopen();
  };
}

globalThis.onconnect = ({ ports }) => join(ports[0]);
