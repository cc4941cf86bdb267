// Editing the layout. Whatever a tap on the map does, typing its coordinates does too.

import { byId, html, setText, svg } from "./dom.js";
import { layers, redraw, showFloor, viewport } from "./map.js";
import { at, points } from "./room.js";
import { complain, send } from "./server.js";
import { floors, named, planHere, state } from "./state.js";

const form = byId("item").elements;
let selected = null;
let draft = []; // the spots tapped so far, for a zone or a scale

const round = (metres) => Math.round(metres * 1000) / 1000;
const edit = (label, kind, name, entry, subject) =>
  send("edit", { label, changes: { [kind]: { [name]: entry } } }, subject);
const number = (field) => (field.value === "" ? null : field.valueAsNumber);
const move = ({ kind, name }, spot) => edit(`moving ${name}`, kind, name, spot, `${kind} ${name}`);

function freeName(kind, stem) {
  let count = 1;
  while (state.site[kind].some(({ name }) => name.toLowerCase() === `${stem}${count}`.toLowerCase())) count++;
  return `${stem}${count}`;
}

async function add(kind, stem, entry) {
  const unplaced = kind === "aps" && state.site.aps.find((ap) => ap.x === null)?.name;
  const name = form.label.value.trim() || unplaced || freeName(kind, stem);
  if (kind !== "aps" && named(kind, name)) return complain(`The name ${name} is in use. Choose another.`);
  if (await edit(`placing ${name}`, kind, name, { ...entry, floor: state.floor })) startAfresh();
}

async function changePlan(label, entry) {
  if (!planHere()) return complain("Choose a picture of this floor first.");
  if (await edit(label, "plans", planHere().name, entry(planHere()))) startAfresh("select");
}

function startAfresh(tool = byId("tool").value) {
  [selected, draft, byId("tool").value] = [null, [], tool];
  byId("item").reset();
  redraw();
}

function extendDraft(spot, most) {
  draft = [...draft, spot].slice(-most);
  redraw();
}

const TOOLS = {
  select: {
    hint: "Drag an AP or an RP, or tap anything to change it. The arrow keys move it too.",
    fields: [],
    tap(_, item) {
      selected = item;
      redraw();
    },
  },
  aps: {
    hint: "Tap where the AP is. Name one that the site has to place that one.",
    fields: ["name", "xy", "z"],
    tap: (spot) => add("aps", "AP", { ...spot, ...(form.z.value && { z: number(form.z) }) }),
  },
  rps: {
    hint: "Tap where the RP is. The name is optional.",
    fields: ["name", "xy"],
    tap: (spot) => add("rps", "RP", spot),
  },
  zones: {
    hint: "Name the zone, tap its corners in order, and finish.",
    fields: ["name", "xy", "finish"],
    tap: (spot) => extendDraft(spot, 1000),
    finish() {
      if (draft.length < 3) return complain("A zone needs three corners or more. Tap them on the map.");
      add("zones", "zone ", { polygon: draft.map(({ x, y }) => [x, y]) });
    },
  },
  scale: {
    hint: "Tap two points on the plan, type the real distance between them, and finish.",
    fields: ["xy", "distance", "finish"],
    tap: (spot) => extendDraft(spot, 2),
    finish() {
      const drawn = draft.length === 2 && Math.hypot(draft[0].x - draft[1].x, draft[0].y - draft[1].y);
      if (!drawn || !(number(form.distance) > 0)) return complain("Tap two points, and type their distance.");
      const factor = number(form.distance) / drawn;
      changePlan("scaling the plan", ({ x, y, width_m }) =>
        ({ x: round(x * factor), y: round(y * factor), width_m: round(width_m * factor) }));
    },
  },
  origin: {
    hint: "Tap the point on the plan that you measure from. It becomes x 0, y 0.",
    fields: ["xy"],
    tap: (spot) => changePlan("moving the plan", ({ x, y }) => ({ x: round(x - spot.x), y: round(y - spot.y) })),
  },
};
const FIELDS_OF_SELECTED = { aps: ["xy", "z", "remove"], rps: ["xy", "zone", "remove"], zones: ["remove"] };
const tool = () => TOOLS[byId("tool").value];

byId("tool").onchange = () => startAfresh();
byId("finish").onclick = () => tool().finish();
byId("remove").onclick = () => edit(`removing ${selected.name}`, selected.kind, selected.name, null);
byId("remove-plan").onclick = () => changePlan("removing the plan", () => null);

byId("item").onsubmit = (event) => {
  event.preventDefault();
  const spot = { x: number(form.x), y: number(form.y) };
  if (spot.x === null || spot.y === null) return tool().finish ? tool().finish() : complain("Type both x and y.");
  if (!selected) return tool().tap(spot);
  const more = selected.kind === "aps" ? { z: number(form.z) } : { zone: form.zone.value.trim() || null };
  edit(`changing ${selected.name}`, selected.kind, selected.name, { ...spot, ...more });
};

byId("picture").onchange = async ({ target }) => {
  const sent = target.files[0] && await send(`plan?floor=${encodeURIComponent(state.floor ?? "")}`, target.files[0]);
  target.value = "";
  if (sent) startAfresh("scale");
};

byId("new-floor").onsubmit = async (event) => {
  event.preventDefault();
  const typed = event.target.elements.floor.value.trim();
  const floor = /^-?\d+$/.test(typed) ? Number(typed) : typed;
  if (!floors().length) { // what is there so far needs a floor of its own
    const first = { floor: floor === 0 ? 1 : 0 };
    const all = (kind) => [kind, Object.fromEntries(state.site[kind].map(({ name }) => [name, first]))];
    const changes = Object.fromEntries(["aps", "rps", "zones", "plans"].map(all));
    if (!(await send("edit", { label: `numbering floor ${first.floor}`, changes }))) return;
  }
  event.target.reset();
  showFloor(floor);
};

export const layout = {
  get pickable() {
    return tool() === TOOLS.select ? ["aps", "rps", "zones"] : [];
  },

  get selected() {
    return selected;
  },

  tap: (spot, item) => tool().tap(spot, item),

  grab: (item) => item.kind !== "zones" && ((spot, dropped) => {
    layers.over.replaceChildren(svg("circle", { class: "pin", r: 17, ...at(viewport, spot) }));
    if (dropped) move((selected = item), spot).then(redraw);
  }),

  nudge(item, east, north) {
    if (item.kind === "zones") return;
    const entry = named(item.kind, item.name);
    Object.assign(entry, { x: round(entry.x + east), y: round(entry.y + north) });
    move((selected = item), { x: entry.x, y: entry.y });
    redraw();
  },

  draw() {
    const entry = selected && named(selected.kind, selected.name);
    if (!entry) selected = null;
    const fields = entry ? FIELDS_OF_SELECTED[selected.kind] : tool().fields;
    for (const node of byId("item").querySelectorAll("[data-for]")) node.hidden = !fields.includes(node.dataset.for);
    if (entry) for (const key of ["x", "y", "z", "zone"]) form[key].value = entry[key] ?? "";
    setText("hint", entry ? entry.name : tool().hint);
    setText("apply", entry ? "Apply" : "Use this x, y");
    const unplaced = state.site.aps.filter((ap) => ap.x === null && tool() === TOOLS.aps);
    byId("unplaced").replaceChildren(...unplaced.map((ap) => html("option", { value: ap.name })));
    byId("remove-plan").hidden = !planHere();
    layers.over.append(
      svg("polyline", { class: "draft", points: points(viewport, draft) }),
      ...draft.map((spot) => svg("circle", { class: "pin", r: 5, ...at(viewport, spot) })));
  },

  update() {},
};
