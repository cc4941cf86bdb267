// Editing the layout. Whatever a tap on the map does, typing its coordinates does too.

import { byId, dropdown, html, onClick, question, setChildren, setOptions, setText, showError, svg } from "./dom.js";
import { fill, forgetFilled, inputOf, onSubmit, typedFloor, typedNumber, typedText } from "./forms.js";
import { draft, field, onThisFloor, startAfresh, tool, toolChoice } from "./layout_tools.js";
import { drawPin, layers, redraw, showFloor, viewport } from "./map.js";
import {
  changeSelected,
  drawHandles,
  grabZone,
  nudgeItem,
  removeSelected,
  renameSelected,
  selectedCorner,
  selectedEntry,
  selectedItem,
  selectedSpot,
  selectedZone,
  setSelection,
  splitEdge,
} from "./selection.js";
import { edit, floorQuery, send } from "./server.js";
import { chooseFloor, named, planHere, shownFloor, site, zoneNamesHere } from "./state.js";
import { inSiteWords } from "./words.js";

const SAME_SHAPE = 0.002; // of two pictures, as a share of their aspect

const pickChoice = dropdown("pick");
const pictureInput = byId("picture", HTMLInputElement);

// The form for each kind of selection.
const FORMS = {
  aps: { fields: ["name", "xy", "z", "floor"], removal: "Retire" },
  rps: { fields: ["name", "xy", "zone", "floor"], removal: "Remove" },
  zones: { fields: ["name"], removal: "Remove" },
  corner: { fields: ["xy"], removal: "Remove corner" },
};

function formKind() {
  if (selectedItem?.kind === "aps" || selectedItem?.kind === "rps") return selectedItem.kind;
  return selectedSpot() ? "corner" : "zones";
}

const isReceiver = () => selectedItem?.kind === "aps" && Boolean(named(site.aps, selectedItem.name)?.receiver);

// Sends only what was changed, so that renaming an RP does not count as moving it.
async function applyForm() {
  const kind = formKind();
  /** @type {Record<string, unknown> | undefined} */
  const spot = selectedSpot();
  const name = typedText(field("label"));
  const floor = site.floors.find((each) => String(each) === field("on_floor").value);
  const typed = {
    x: typedNumber(field("x")),
    y: typedNumber(field("y")),
    ...(kind === "aps" && { z: typedNumber(field("z")) }),
    ...(kind === "rps" && { zone: typedText(field("zone")) || null }),
    ...(kind !== "corner" && floor !== undefined && { floor }),
  };
  const hasNoPosition = kind === "aps" && typed.x === null && typed.y === null;
  if (spot && !hasNoPosition && (typed.x === null || typed.y === null)) return showError("Type both x and y.");
  if (kind !== "corner" && !name) return showError("Type a name.");
  const changed = spot ? Object.entries(typed).filter(([key, value]) => value !== spot[key]) : [];
  const placing = kind === "aps" && spot?.x === null && !hasNoPosition ? onThisFloor() : {};
  if (changed.length && !(await changeSelected({ ...placing, ...Object.fromEntries(changed) }))) return;
  const zone = typedText(field("zone")) || null;
  const hasNewZone = isReceiver() && zone !== spot?.zone;
  if (hasNewZone && !(await edit("set_receiver_zone", { name: selectedItem?.name, zone }))) return;
  if (floor !== undefined && floor !== spot?.floor && spot) showFloor(floor);
  if (kind !== "corner" && name !== selectedItem?.name) await renameSelected(name);
}

function nextToPlace() {
  const next = toolChoice.value === "aps" && site.aps.find((ap) => ap.x === null);
  return next ? ` With no name, ${next.name} is placed.` : "";
}

function drawForm() {
  const entry = selectedEntry();
  const kind = formKind();
  const shown = entry ? [...FORMS[kind].fields, ...(isReceiver() ? ["zone"] : []), "apply", "remove"] : tool().fields;
  for (const node of byId("item").querySelectorAll("[data-for]")) {
    const part = node.getAttribute("data-for") ?? "";
    node.toggleAttribute("hidden", !shown.includes(part) || (part === "floor" && site.floors.length < 2));
  }
  setText("apply", entry ? "Apply" : "Use this x, y");
  byId("take-back-spot").hidden = !draft.length;
  if (!entry) {
    forgetFilled("item");
    return setText("hint", inSiteWords(tool().hint) + nextToPlace());
  }
  const { x, y, z, zone, floor } = selectedSpot() ?? {};
  setOptions(field("on_floor"), site.floors);
  fill(
    "item",
    { label: entry.name, x, y, z, zone, on_floor: floor },
    JSON.stringify([selectedItem, selectedCorner, site.floors]),
  );
  setText("remove", FORMS[kind].removal);
  const outlineHint = selectedZone()?.polygon.length ? "Drag the zone or a corner, or tap a plus to add one." : "";
  setText("hint", kind === "corner" ? `A corner of ${entry.name}` : outlineHint);
}

function drawPanel() {
  const { aps, room, retired_aps: retired } = site;
  /** @param {Item["kind"]} kind @param {string} name */
  const option = (kind, name) => html("option", { value: JSON.stringify({ kind, name }) }, name);
  setChildren(pickChoice, [
    html("option", { value: "" }, inSiteWords("Or choose an AP or a zone")),
    ...aps.map((ap) => option("aps", ap.name)),
    ...zoneNamesHere().map((name) => option("zones", name)),
  ]);
  const unplaced = aps.filter((ap) => ap.x === null && toolChoice.value === "aps");
  setOptions(
    byId("unplaced"),
    unplaced.map((ap) => ap.name),
  );
  byId("remove-plan").hidden = !planHere();
  fill("room", { width_m: room.width_m, depth_m: room.depth_m });
  fill("this-floor", { renamed: shownFloor() });
  byId("this-floor").hidden = shownFloor() === null;
  setOptions(byId("retired-ap"), retired);
  byId("retired").hidden = !retired.length;
}

onSubmit("item", () => {
  if (selectedEntry()) return applyForm();
  const x = typedNumber(field("x"));
  const y = typedNumber(field("y"));
  const { tap, finish } = tool();
  if (x !== null && y !== null) return tap?.({ x, y });
  return finish ? finish() : showError("Type both x and y.");
});

onSubmit("room", () =>
  edit("resize_room", {
    width_m: typedNumber(inputOf("room", "width_m")),
    depth_m: typedNumber(inputOf("room", "depth_m")),
  }),
);

onSubmit("new-floor", async () => {
  const input = inputOf("new-floor", "floor");
  const floor = typedFloor(input);
  if (!(await edit("add_floor", { floor }))) return;
  input.value = "";
  showFloor(floor);
});

onSubmit("this-floor", async () => {
  const floor = typedFloor(inputOf("this-floor", "renamed"));
  if (await edit("rename_floor", { old: shownFloor(), new: floor })) chooseFloor(floor);
});

onClick("remove-floor", async () => {
  const floor = shownFloor();
  const text = `Floor ${floor} goes with its RPs and their scans, its zones and its plan. Undo brings them back.`;
  if (await question(text, ["Remove the floor"])) edit("remove_floor", { floor });
});

pickChoice.onchange = () => {
  setSelection(JSON.parse(pickChoice.value));
  pickChoice.value = "";
  redraw();
  field("label").focus();
};

pictureInput.onchange = async () => {
  const picture = pictureInput.files?.[0];
  const oldAspect = planHere()?.aspect;
  const taken = picture && (await send(`plan${floorQuery()}`, picture));
  pictureInput.value = "";
  if (!taken) return;
  const { width, height } = await createImageBitmap(picture);
  const keepsScale = oldAspect && Math.abs(height / width / oldAspect - 1) < SAME_SHAPE;
  startAfresh(keepsScale ? "select" : "scale");
};

onClick("remove", removeSelected);
onClick("remove-plan", () => edit("remove_plan", { name: planHere()?.name }));
onClick("restore", () => edit("restore_ap", { name: dropdown("retired-ap").value }));

/** @type {View} */
export const layoutView = {
  pickable: () => (toolChoice.value === "select" ? ["aps", "rps", "zones"] : []),
  selected: () => selectedItem,
  handles: drawHandles,
  nudge: nudgeItem,

  tap(spot, item) {
    const { tap } = tool();
    if (tap) return spot && tap(spot);
    if (item?.kind === "edge") return splitEdge(Number(item.name));
    setSelection(item);
    redraw();
  },

  grab(item, from) {
    if (item.kind === "zones") return grabZone(item.name, from);
    return (spot, dropped) => {
      layers.over.replaceChildren(drawPin(spot));
      if (!dropped) return;
      if (item.kind === "edge") return splitEdge(Number(item.name), spot);
      setSelection(item);
      changeSelected(spot);
    };
  },

  erase(item) {
    if (item.kind !== "corner") return;
    setSelection(item);
    removeSelected();
  },

  draw() {
    drawForm();
    drawPanel();
    layers.over.append(
      svg("polyline", { class: "draft", points: viewport.points(draft) }),
      ...draft.map((spot) => drawPin(spot, 5)),
    );
  },
};
