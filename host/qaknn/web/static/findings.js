// What has changed since the survey, and a button that accepts each change.

import { byId, html, setChildren, setTextOf, svg } from "./dom.js";
import { layers, viewport } from "./map.js";
import { at, points } from "./room.js";
import { edit, isOnFloor, named, state } from "./server.js";

const cards = new Map();

// A card is kept while its figures change, so that it can hold the focus and take a click.
function card({ kind, aps, sentence, remedy }) {
  const key = JSON.stringify([kind, aps]);
  if (!cards.has(key)) {
    const button = html("button");
    button.onclick = async () => {
      button.disabled = true;
      if (await edit("accept", { kind, aps })) state.undoInLive = true;
      button.disabled = false;
    };
    cards.set(key, html("div", { class: "card finding" }, html("p"), button));
  }
  const node = cards.get(key);
  setTextOf(node.firstChild, sentence);
  setTextOf(node.lastChild, remedy[0].toUpperCase() + remedy.slice(1));
  return node;
}

function suggestedPlace(finding) {
  const ap = named("aps", finding.aps[0]);
  if (finding.kind !== "moved" || !ap || !isOnFloor(ap)) return [];
  return svg("g", { class: "suggested" },
    ap.x !== null && svg("polyline", { points: points(viewport, [ap, finding]) }),
    svg("g", at(viewport, finding),
      svg("path", { d: "M0 -10L10 8H-10Z" }),
      svg("text", { y: 23 }, `${ap.name} here?`)));
}

export function showFindings() {
  const { findings } = state.now;
  const list = byId("findings");
  const wanted = findings.map(card);
  for (const node of [...list.children]) if (!wanted.includes(node)) node.remove();
  list.append(...wanted.filter((node) => !node.isConnected));
  setChildren(layers.over, findings.flatMap(suggestedPlace));
}
