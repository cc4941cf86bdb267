// Where and when each lost WSTA was last seen. That comes from the history, so it outlives the server.

import { formatPoint } from "./dom.js";
import { getApi } from "./server.js";
import { isPlaced, now } from "./state.js";
import { formatRecent } from "./times.js";

const ASK_EVERY_MS = 3000; // the history lags a little, and may be renamed or forgotten

/** @type {Map<string, Span>} */
const lastSpans = new Map();
let askAt = 0;

/** @param {Fix} fix */
const isMissing = (fix) => fix.status === "lost" || fix.status === "no-signal";

export async function followLastSeen() {
  for (const fix of now.wstas) if (!isMissing(fix)) lastSpans.delete(fix.wsta);
  if (!now.wstas.some(isMissing) || performance.now() < askAt) return;
  askAt = Infinity;
  const spans = await getApi("history/last").catch(() => []); // the page already says if the server is away
  askAt = performance.now() + ASK_EVERY_MS;
  lastSpans.clear();
  for (const span of spans) lastSpans.set(span.wsta, span);
}

/** @param {Fix} fix */
export function lastSeenWords(fix) {
  const span = isMissing(fix) && lastSpans.get(fix.wsta);
  if (!span) return "";
  const place = span.zone === null && isPlaced(span) ? `at ${formatPoint(span)}` : `in ${span.zone}`;
  const floor = span.floor === null ? "" : `, floor ${span.floor}`;
  return `Last seen ${place}${floor}, ${formatRecent(span.end)}`;
}
