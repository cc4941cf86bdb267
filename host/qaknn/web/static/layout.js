// Editing the layout. Whatever a tap on the map does, typing its coordinates does too.

import { byId, complain, html, question, setChildren, setOptions, setText, svg } from "./dom.js";
import { layers, redraw, showFloor, viewport } from "./map.js";
import { at, points } from "./room.js";
import {
  addCorner, changeSelected, drawHandles, nudge, removeSelected, renameSelected, round,
  select, selectedEntry, selectedSpot, selection,
} from "./selection.js";
import { edit, planHere, send, state, zoneNamesHere } from "./server.js";

const MOST_CORNERS = 1000;
const CARRY_ANSWERS = {
  "Carry them along": { carry: true },
  "Leave them where they are": { carry: false },
};

const form = byId("item").elements;
let draft = []; // the spots tapped so far, for a zone or a scale

const number = (field) => (field.value === "" ? null : field.valueAsNumber);
const typedText = (field) => field.value.trim().replace(/\s+/g, " ");
const typedFloor = (field) => (/^[+-]?\d+$/.test(typedText(field)) ? Number(field.value) : typedText(field));

// A field is filled only when the site's value changes, so that a redraw never wipes what is typed.
const filled = new Map();
function fill(id, values, subject = null) {
  const before = filled.get(id);
  filled.set(id, { values, subject });
  for (const [name, value] of Object.entries(values)) {
    if (before?.subject !== subject || before.values[name] !== value) byId(id).elements[name].value = value ?? "";
  }
}

// The name is used up at once, so that the next tap, however quick, gets one from the server.
async function add(action, content) {
  const name = typedText(form.label);
  form.label.value = "";
  const taken = await edit(action, { name: name || null, ...content });
  if (!taken) form.label.value = name;
  return taken;
}

async function movePlan(placing) {
  const plan = planHere();
  if (!plan) return complain("Choose a picture of this floor first.");
  const content = { name: plan.name, plan: placing(plan) };
  if (await edit("move_plan", content, { answers: CARRY_ANSWERS })) startAfresh("select");
}

function startAfresh(toolName = byId("tool").value) {
  select(null);
  draft = [];
  byId("tool").value = toolName;
  byId("item").reset();
  filled.delete("item");
  redraw();
}

function extendDraft(spot, most) {
  draft = [...draft, spot].slice(-most);
  redraw();
}

function takeBackSpot() {
  draft = draft.slice(0, -1);
  redraw();
}

const onThisFloor = () => (state.floor === null ? {} : { floor: state.floor });

const TOOLS = {
  select: {
    hint: "Drag an AP or an RP, or tap anything to change it. The arrow keys move it too.",
    fields: ["pick"],
    tap(_, item) {
      if (item?.kind === "edge") return addCorner(Number(item.name));
      select(item);
      redraw();
    },
  },
  aps: {
    hint: "Tap where the AP is. Name one that the site has to place that one.",
    fields: ["name", "xy", "z", "apply"],
    tap(spot) {
      const height = form.z.value ? { z: number(form.z) } : {};
      add("place_ap", { fields: { ...spot, ...height, ...onThisFloor() } });
    },
  },
  rps: {
    hint: "Tap where the RP is. The name is optional.",
    fields: ["name", "xy", "apply"],
    tap: (spot) => add("add_rp", { ...spot, floor: state.floor }),
  },
  zones: {
    hint: "Name the zone, tap its corners in order, and finish.",
    fields: ["name", "xy", "apply", "finish"],
    tap: (spot) => extendDraft(spot, MOST_CORNERS),
    async finish() {
      if (draft.length < 3) return complain("A zone needs three corners or more. Tap them on the map.");
      const polygon = draft.map(({ x, y }) => [x, y]);
      if (await add("add_zone", { polygon, floor: state.floor })) startAfresh();
    },
  },
  scale: {
    hint: "Tap two points on the plan, type the real distance between them, and finish.",
    fields: ["xy", "distance", "apply", "finish"],
    tap: (spot) => extendDraft(spot, 2),
    finish() {
      const drawnM = draft.length === 2 && Math.hypot(draft[0].x - draft[1].x, draft[0].y - draft[1].y);
      if (!drawnM || !(number(form.distance) > 0)) return complain("Tap two points, and type their distance.");
      const scaled = (metres) => round((metres * number(form.distance)) / drawnM);
      movePlan(({ x, y, width_m }) => ({ x: scaled(x), y: scaled(y), width_m: scaled(width_m) }));
    },
  },
  origin: {
    hint: "Tap the point on the plan that you measure from. It becomes x 0, y 0.",
    fields: ["xy", "apply"],
    tap: (spot) => movePlan(({ x, y, width_m }) => ({ x: round(x - spot.x), y: round(y - spot.y), width_m })),
  },
};
const tool = () => TOOLS[byId("tool").value];

// The form for each kind of selection.
const FORMS = {
  aps: { fields: ["name", "xy", "z"], removal: "Retire" },
  rps: { fields: ["name", "xy", "zone"], removal: "Remove" },
  zones: { fields: ["name"], removal: "Remove", hint: "Drag a corner, or tap a plus to add one." },
  corner: { fields: ["xy"], removal: "Remove corner" },
};
const formKind = () => (selection.item.kind === "zones" && selectedSpot() ? "corner" : selection.item.kind);

// Sends only what was changed, so that renaming an RP does not count as moving it.
async function applyForm() {
  const kind = formKind();
  const spot = selectedSpot();
  const name = typedText(form.label);
  const typed = { x: number(form.x), y: number(form.y) };
  if (kind === "aps") typed.z = number(form.z);
  if (kind === "rps") typed.zone = typedText(form.zone) || null;
  const changed = spot ? Object.entries(typed).filter(([key, value]) => value !== spot[key]) : [];
  const placing = kind === "aps" && spot.x === null ? onThisFloor() : {};
  if (changed.length && !(await changeSelected({ ...Object.fromEntries(changed), ...placing }))) return;
  if (kind !== "corner" && name !== selection.item.name) renameSelected(name);
}

function drawForm() {
  const entry = selectedEntry();
  const shape = entry && FORMS[formKind()];
  const fields = entry ? [...shape.fields, "apply", "remove"] : tool().fields;
  for (const node of byId("item").querySelectorAll("[data-for]")) {
    node.hidden = !fields.includes(node.dataset.for);
  }
  setText("apply", entry ? "Apply" : "Use this x, y");
  byId("take-back-spot").hidden = !draft.length;
  if (!entry) {
    filled.delete("item");
    return setText("hint", tool().hint);
  }
  const { x, y, z, zone } = selectedSpot() ?? {};
  fill("item", { label: entry.name, x, y, z, zone }, JSON.stringify(selection));
  setText("remove", shape.removal);
  setText("hint", formKind() === "corner" ? `A corner of ${entry.name}` : (entry.polygon?.length && shape.hint) || "");
}

function drawPanel() {
  const { aps, room, retired_aps: retired } = state.site;
  const option = (kind, name) => html("option", { value: JSON.stringify({ kind, name }) }, name);
  setChildren(byId("pick"), [
    html("option", { value: "" }, "Or choose an AP or a zone"),
    ...aps.map((ap) => option("aps", ap.name)),
    ...zoneNamesHere().map((name) => option("zones", name)),
  ]);
  const unplaced = aps.filter((ap) => ap.x === null && tool() === TOOLS.aps);
  setOptions(byId("unplaced"), unplaced.map((ap) => ap.name));
  byId("remove-plan").hidden = !planHere();
  fill("room", { width_m: room.width_m, depth_m: room.depth_m });
  fill("this-floor", { renamed: state.floor });
  byId("this-floor").hidden = state.floor === null;
  setOptions(byId("retired-ap"), retired);
  byId("retired").hidden = !retired.length;
}

function onSubmit(id, handle) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    handle(event.target.elements);
  };
}

onSubmit("item", () => {
  if (selectedEntry()) return applyForm();
  const spot = { x: number(form.x), y: number(form.y) };
  if (spot.x !== null && spot.y !== null) tool().tap(spot);
  else if (tool().finish) tool().finish();
  else complain("Type both x and y.");
});

onSubmit("room", ({ width_m, depth_m }) => edit("resize_room", { width_m: number(width_m), depth_m: number(depth_m) }));

onSubmit("new-floor", async (fields) => {
  const floor = typedFloor(fields.floor);
  if (!(await edit("add_floor", { floor }))) return;
  fields.floor.value = "";
  showFloor(floor);
});

onSubmit("this-floor", async (fields) => {
  const floor = typedFloor(fields.renamed);
  if (await edit("rename_floor", { old: state.floor, new: floor })) state.wantedFloor = floor;
});

byId("remove-floor").onclick = async () => {
  const { floor } = state;
  const text = `Floor ${floor} goes with its RPs and their scans, its zones and its plan. Undo brings them back.`;
  if (await question(text, ["Remove the floor"])) edit("remove_floor", { floor });
};

byId("pick").onchange = ({ target }) => {
  select(JSON.parse(target.value));
  target.value = "";
  redraw();
  form.label.focus();
};

byId("picture").onchange = async ({ target }) => {
  const [picture] = target.files;
  const taken = picture && (await send(`plan?floor=${encodeURIComponent(state.floor ?? "")}`, picture));
  target.value = "";
  if (taken) startAfresh("scale");
};

byId("tool").onchange = () => startAfresh();
byId("finish").onclick = () => tool().finish();
byId("take-back-spot").onclick = takeBackSpot;
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && !byId("layout-view").hidden && !byId("question").open) takeBackSpot();
});
byId("remove").onclick = removeSelected;
byId("remove-plan").onclick = () => edit("remove_plan", { name: planHere().name });
byId("restore").onclick = () => edit("restore_ap", { name: byId("retired-ap").value });

export const layout = {
  get pickable() {
    return tool() === TOOLS.select ? ["aps", "rps", "zones"] : [];
  },

  get selected() {
    return selection.item;
  },

  handles: drawHandles,
  nudge,
  tap: (spot, item) => tool().tap(spot, item),

  grab(item) {
    if (item.kind === "zones") return null; // dragging across a zone pans the map
    return (spot, dropped) => {
      layers.over.replaceChildren(svg("circle", { class: "pin", r: 17, ...at(viewport, spot) }));
      if (!dropped) return;
      if (item.kind === "edge") return addCorner(Number(item.name), spot);
      select(item);
      changeSelected(spot);
    };
  },

  erase(item) {
    if (item.kind !== "corner") return;
    select(item);
    removeSelected();
  },

  draw() {
    drawForm();
    drawPanel();
    layers.over.append(
      svg("polyline", { class: "draft", points: points(viewport, draft) }),
      ...draft.map((spot) => svg("circle", { class: "pin", r: 5, ...at(viewport, spot) })),
    );
  },

  update() {},
};
