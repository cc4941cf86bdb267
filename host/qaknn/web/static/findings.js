// What has changed since the survey, and a button that accepts each change.

import { byId, html, setChildren, setTextOf, svg } from "./dom.js";
import { layers, viewport } from "./map.js";
import { offerInLive } from "./notices.js";
import { edit } from "./server.js";
import { isOnFloor, isPlaced, named, now, site } from "./state.js";

/** @type {Map<string, HTMLElement>} */
const cards = new Map();

/** A card is kept while its figures change, so that it can hold the focus and take a click. @param {Finding} finding */
function makeCard({ kind, aps }) {
  const button = html("button");
  button.onclick = async () => {
    button.disabled = true;
    if (await edit("accept", { kind, aps })) offerInLive("undo");
    button.disabled = false;
  };
  return html("div", { class: "card finding" }, html("p"), button);
}

/** @param {Finding} finding */
function cardOf(finding) {
  const key = JSON.stringify([finding.kind, finding.aps]);
  const card = cards.get(key) ?? makeCard(finding);
  cards.set(key, card);
  setTextOf(card.firstChild, finding.sentence);
  setTextOf(card.lastChild, finding.remedy);
  return card;
}

/** @param {Finding} finding */
function suggestedPlace(finding) {
  const ap = named(site.aps, finding.aps[0] ?? "");
  if (finding.kind !== "moved" || !isPlaced(finding) || !ap || !isOnFloor(ap)) return [];
  return svg(
    "g",
    { class: "suggested" },
    isPlaced(ap) && svg("polyline", { points: viewport.points([ap, finding]) }),
    svg("g", viewport.at(finding), svg("path", { d: "M0 -10L10 8H-10Z" }), svg("text", { y: 23 }, `${ap.name} here?`)),
  );
}

/** @param {Finding} finding */
function staleRings({ spots }) {
  const places = spots.map(([x, y, floor]) => ({ x, y, floor })).filter(isOnFloor);
  return places.map((place) =>
    svg("g", { class: "stale-place" }, svg("g", viewport.at(place), svg("circle", { r: 14 }))),
  );
}

export function showFindings() {
  const { findings } = now;
  const list = byId("findings");
  const wanted = findings.map(cardOf);
  for (const node of [...list.children]) if (!wanted.some((card) => card === node)) node.remove();
  list.append(...wanted.filter((node) => !node.isConnected));
  setChildren(layers.over, [...findings.flatMap(suggestedPlace), ...findings.flatMap(staleRings)]);
}
