// History's timeline of zones for each WSTA, and the chosen one's time in each zone.

import { byId, html, setAttributes, setChildren, setText, setTextOf, svg } from "./dom.js";
import { site } from "./state.js";
import { formatDuration } from "./times.js";

const GOLDEN_ANGLE = 137.5; // in degrees; it keeps any number of hues apart
const SLIVER_S = 1;

/** @type {string[]} */
const formerZones = []; // that the history has, and the site no longer

/** @param {string | null} zone */
function zoneColour(zone) {
  if (zone === null) return "--colour: var(--quiet)";
  const zones = [...site.rooms.map((room) => room.name), ...formerZones];
  if (!zones.includes(zone)) formerZones.push(zone);
  const index = zones.includes(zone) ? zones.indexOf(zone) : zones.length;
  return `--colour: oklch(${index % 2 ? 0.76 : 0.62} 0.14 ${250 + GOLDEN_ANGLE * index})`;
}

/** @param {Stretch[]} stretches */
function byZone(stretches) {
  /** @type {Map<string | null, Stretch[]>} */
  const groups = new Map(stretches.map(({ zone }) => [zone, []]));
  for (const stretch of stretches) groups.get(stretch.zone)?.push(stretch);
  return [...groups];
}

export class Timeline {
  /** @type {Stretch[] | null} */
  #stretches = null; // until they have come
  #where = html("span", { class: "quiet" });
  #bar;
  #period;

  /**
   * @param {string} wsta @param {Period} period
   * @param {(time: number | null) => void} onTap A tap beside the bar, or a key, gives no time.
   */
  constructor(wsta, period, onTap) {
    const seconds = period.end - period.start;
    this.wsta = wsta;
    this.#period = period;
    this.#bar = svg("svg", { viewBox: `0 0 ${seconds} 1`, preserveAspectRatio: "none", "aria-hidden": true });
    const track = html("span", { class: "track" }, this.#bar);
    const heading = html("span", { class: "top" }, html("b", {}, wsta), this.#where);
    this.node = html("button", { class: "card wsta timeline", "data-repeats": "" }, heading, track);
    this.node.onclick = ({ target, clientX }) => {
      const { left, width } = track.getBoundingClientRect();
      const isOnBar = target instanceof Node && track.contains(target);
      onTap(isOnBar ? period.start + (seconds * (clientX - left)) / width : null);
    };
  }

  /** One path for each zone, however many visits there are. @param {Stretch[]} stretches */
  fill(stretches) {
    this.#stretches = stretches;
    /** @param {Stretch} stretch */
    const outline = ({ start, end }) => `M${start - this.#period.start} 0h${end - start}v1h${start - end}z`;
    const paths = byZone(stretches).map(([zone, own]) =>
      svg("path", { style: zoneColour(zone), d: own.map(outline).join("") }, svg("title", {}, zone ?? "No zone")),
    );
    this.#bar.replaceChildren(...paths);
  }

  /** @param {number} time @param {boolean} isChosen @param {string} style */
  show(time, isChosen, style) {
    const stretch = this.#stretches?.findLast(({ start, end }) => start <= time && time <= end);
    const where = stretch ? (stretch.zone ?? "No zone") : "Not located";
    setTextOf(this.#where, this.#stretches ? where : "");
    setAttributes(this.node, { "aria-pressed": isChosen, style });
  }

  // It is also the key to the colours.
  showTotals() {
    const totals = byZone(this.#stretches ?? [])
      .map(([zone, own]) => ({
        name: zone ?? "No zone",
        style: zoneColour(zone),
        seconds: own.reduce((sum, { start, end }) => sum + end - start, 0),
      }))
      .sort((a, b) => b.seconds - a.seconds);
    const whole = this.#period.end - this.#period.start;
    const gaps = totals.reduce((rest, { seconds }) => rest - seconds, whole);
    if (this.#stretches && gaps > SLIVER_S) totals.push({ name: "Not located", style: "", seconds: gaps });
    setText("totals-title", `Where ${this.wsta} spent the time`);
    setChildren(
      byId("totals"),
      totals.map(({ name, style, seconds }) =>
        html(
          "tr",
          { style },
          html("th", { scope: "row" }, name),
          html("td", {}, html("div", { class: "bar", style: `width: ${(100 * seconds) / whole}%` })),
          html("td", {}, formatDuration(seconds)),
        ),
      ),
    );
  }
}
