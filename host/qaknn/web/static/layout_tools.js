// Layout's tools: what a tap on the map does with each, and the spots that it has collected.

import { byId, dropdown, onClick, showError } from "./dom.js";
import { forgetFilled, inputOf, typedNumber, typedText } from "./forms.js";
import { redraw } from "./map.js";
import { roundToMm, setSelection } from "./selection.js";
import { edit } from "./server.js";
import { planHere, shownFloor, site } from "./state.js";
import { hasOnlyReceivers } from "./words.js";

const MOST_CORNERS = 1000;
const WIDEST_SITE_M = 3000;
const CARRY_ANSWERS = {
  "Carry them along": { carry: true },
  "Leave them where they are": { carry: false },
};

/**
 * @typedef {object} Tool
 * @property {string} hint
 * @property {string[]} fields The parts of the form that it shows.
 * @property {(spot: Point) => unknown} [tap] Without it, a tap selects.
 * @property {() => unknown} [finish]
 */

export const toolChoice = dropdown("tool");

/** @param {string} name */
export const field = (name) => inputOf("item", name);

/** @type {Point[]} */
export let draft = []; // the spots tapped so far, for a zone or a scale

/**
 * The name is used up at once, so that the next tap, however quick, gets one from the server.
 * @param {string} action @param {Record<string, unknown>} content
 */
async function add(action, content) {
  const name = typedText(field("label"));
  field("label").value = "";
  const taken = await edit(action, { name: name || null, ...content });
  if (!taken) field("label").value = name;
  return taken;
}

/** @param {(plan: Plan) => Point & { width_m: number }} placing */
async function movePlan(placing) {
  const plan = planHere();
  if (!plan) return showError("Choose a picture of this floor first.");
  const placed = placing(plan);
  const growthM = Math.hypot(placed.x, placed.y) - Math.hypot(plan.x, plan.y); // of its distance from the origin
  if (placed.width_m <= 0 || Math.max(placed.width_m, growthM) > WIDEST_SITE_M) {
    return showError(`That does not fit a site of up to ${WIDEST_SITE_M} m. Check that what you typed is in metres.`);
  }
  const content = { name: plan.name, plan: placed };
  if (await edit("move_plan", content, { answers: CARRY_ANSWERS })) startAfresh("select");
}

export function startAfresh(toolName = toolChoice.value) {
  setSelection(null);
  draft = [];
  toolChoice.value = toolName;
  byId("item", HTMLFormElement).reset();
  forgetFilled("item");
  redraw();
}

/** @param {Point} spot @param {number} most */
function extendDraft(spot, most) {
  draft = [...draft, spot].slice(-most);
  redraw();
}

function takeBackSpot() {
  draft = draft.slice(0, -1);
  redraw();
}

export const onThisFloor = () => (shownFloor() === null ? {} : { floor: shownFloor() });

// With no name, the server takes the first that has no position.
function namesAnAp() {
  const name = typedText(field("label")).toLowerCase();
  return site.aps.some((ap) => (name ? ap.name.toLowerCase() === name : ap.x === null));
}

/** @type {Tool} */
const SELECT_TOOL = {
  hint: "Drag an AP or an RP, or tap anything to change or drag it. The arrow keys move it too.",
  fields: ["pick"],
};

/** @type {Record<string, Tool>} */
const TOOLS = {
  aps: {
    hint: "Tap where the AP is. Name one that the site has to place that one.",
    fields: ["name", "xy", "z", "apply"],
    tap(spot) {
      if (hasOnlyReceivers() && !namesAnAp())
        return showError("Name one of the site's receivers. New ones add themselves.");
      const height = field("z").value ? { z: typedNumber(field("z")) } : {};
      return add("place_ap", { fields: { ...spot, ...height, ...onThisFloor() } });
    },
  },
  rps: {
    hint: "Tap where the RP is. The name is optional.",
    fields: ["name", "xy", "apply"],
    tap: (spot) => add("add_rp", { ...spot, floor: shownFloor() }),
  },
  zones: {
    hint: "Name the zone, tap its corners in order, and finish.",
    fields: ["name", "xy", "apply", "finish"],
    tap: (spot) => extendDraft(spot, MOST_CORNERS),
    async finish() {
      if (draft.length < 3) return showError("A zone needs three corners or more. Tap them on the map.");
      const polygon = draft.map(({ x, y }) => [x, y]);
      if (await add("add_zone", { polygon, floor: shownFloor() })) startAfresh();
    },
  },
  scale: {
    hint: "Tap two points on the plan, type the real distance between them, and finish.",
    fields: ["xy", "distance", "apply", "finish"],
    tap: (spot) => extendDraft(spot, 2),
    finish() {
      const [from, to] = draft;
      const drawnM = from && to && Math.hypot(from.x - to.x, from.y - to.y);
      const realM = typedNumber(field("distance")) ?? 0;
      if (!drawnM || realM <= 0) return showError("Tap two points, and type their distance.");
      /** @param {number} metres */
      const scaled = (metres) => roundToMm((metres * realM) / drawnM);
      movePlan(({ x, y, width_m }) => ({ x: scaled(x), y: scaled(y), width_m: scaled(width_m) }));
    },
  },
  origin: {
    hint: "Tap the point on the plan that you measure from. It becomes x 0, y 0.",
    fields: ["xy", "apply"],
    tap: (spot) => movePlan(({ x, y, width_m }) => ({ x: roundToMm(x - spot.x), y: roundToMm(y - spot.y), width_m })),
  },
};
export const tool = () => TOOLS[toolChoice.value] ?? SELECT_TOOL;

toolChoice.onchange = () => startAfresh();
onClick("finish", () => tool().finish?.());
onClick("take-back-spot", takeBackSpot);
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && !byId("layout-view").hidden && !byId("question", HTMLDialogElement).open) takeBackSpot();
});
