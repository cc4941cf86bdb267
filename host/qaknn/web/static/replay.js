// History's picture of one moment: dots and trails on the map, or occupants in the rooms' tiles.

import { byId, html, setChildren, svg } from "./dom.js";
import { drawDots, drawTrail } from "./fixes.js";
import { layers } from "./map.js";
import { isOnFloor, isPlaced } from "./state.js";

/** A line ends at a gap, and where the WSTA left the floor or had no position. @param {Span[]} spans Of one WSTA. */
function unbrokenLines(spans) {
  /** @type {Point[][]} */
  const lines = [];
  let reached = -Infinity;
  for (const span of spans) {
    if (!isPlaced(span) || !isOnFloor(span)) continue;
    if (span.start > reached) lines.push([]);
    lines.at(-1)?.push(span);
    reached = span.end;
  }
  return lines;
}

/**
 * @param {Moment} moment
 * @param {{ chosen: string, isCrowd: boolean, colourOf: (wsta: string) => string }} options
 */
export function drawMoment({ fixes, spans }, options) {
  // Apart from the dots, since a trail may lead to a gap or to another floor.
  const trails = [...new Set(spans.map((span) => span.wsta))].map((wsta) => {
    const lines = unbrokenLines(spans.filter((span) => span.wsta === wsta));
    return svg("g", { class: "fix", style: options.colourOf(wsta) }, ...lines.map(drawTrail));
  });
  setChildren(layers.over, trails);
  drawDots(fixes, { ...options, withZones: true });
}

/** Only the rooms that had anyone in them. @param {Moment} moment @param {(wsta: string) => string} colourOf */
export function showRoomsAt({ fixes }, colourOf) {
  const zones = [...new Set(fixes.flatMap((fix) => fix.zone ?? []))].sort();
  const tiles = zones.map((zone) => {
    const here = fixes.filter((fix) => fix.zone === zone);
    const names = here.map(({ wsta }) => html("span", { class: "occupant", style: colourOf(wsta) }, wsta));
    return html("div", { class: "card" }, html("b", {}, zone), html("div", { class: "occupants" }, ...names));
  });
  setChildren(byId("past-rooms"), tiles);
}
