// Rooms by name: adding them, and capturing each while walking about in it.

import { lastCapture, showProgress, showWstaChoice, startCapture, transitionOf } from "./capture.js";
import {
  byId,
  counted,
  html,
  onChoice,
  onClick,
  scrollPanelToTop,
  setChildren,
  setDisabled,
  setText,
  showButtons,
  showError,
} from "./dom.js";
import { crossGestures, drawCross, drawFixes } from "./fixes.js";
import { inputOf, onSubmit } from "./forms.js";
import { redraw } from "./map.js";
import { edit, send } from "./server.js";
import { hasReceiver, isBusy, named, site } from "./state.js";
import { inSiteWords } from "./words.js";

/** @type {string | null} */
let choice = null; // a room's name. Without one, the target is the first that needs a capture.

// A zone that is drawn, or that has RPs, is known from positions, and needs none.
const nextRoom = () => site.rooms.find((room) => !room.scans && (room.only_a_name || !site.gives_positions));

function currentTarget() {
  const last = lastCapture("zone");
  return named(site.rooms, last?.running ? last.name : choice) ?? nextRoom();
}

/** @param {string | null} name */
function choose(name) {
  choice = name;
  scrollPanelToTop();
  redraw();
}

/** @param {Room | undefined} target */
function drawTarget(target) {
  if (target) {
    setText("room-title", `Walk about ${target.name}`);
    setText(
      "room-detail",
      target.scans
        ? `${counted(target.scans, "scan")} so far`
        : inSiteWords("Carry the WSTA to every part of it for a minute."),
    );
  } else if (site.rooms.some((room) => room.scans)) {
    setText("room-title", "Every room is captured");
    setText("room-detail", "Live now tells who is in which. Choose a room to give it more scans.");
  } else {
    setText("room-title", "Name your rooms");
    setText(
      "room-detail",
      inSiteWords(
        `They need no outline, and the APs need no position.${site.rooms.length ? " A zone that is on the map can be captured too." : ""}`,
      ),
    );
  }
}

/** @param {Room} room */
function knowledgeOf({ name, scans, only_a_name: isOnlyAName }) {
  if (scans) return counted(scans, "scan");
  if (hasReceiver(name)) return "has a receiver";
  return isOnlyAName ? "not captured" : "on the map";
}

onSubmit("new-room", async () => {
  const field = inputOf("new-room", "room");
  const names = field.value
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean);
  field.value = "";
  if (!names.length) showError("Type a name for each room.");
  for (const [index, name] of names.entries()) {
    if (await edit("add_zone", { name })) continue;
    field.value = names.slice(index).join(", ");
    return;
  }
});
onClick("capture-room", () => startCapture("capture-zone", { zone: currentTarget()?.name }));
onClick("redo-room", () => startCapture("capture-zone", { zone: currentTarget()?.name, redo: true }));
onClick("stop-room", () => send("stop"));
onClick("drop-room", () => edit("drop_zone_captures", { zone: currentTarget()?.name }));
onClick("remove-room", () => edit("remove_zone", { name: currentTarget()?.name }));
onChoice("room-list", choose);

/** @type {View} */
export const roomsView = {
  ...crossGestures,
  needsMap: () => site.gives_positions,

  selected() {
    const target = currentTarget();
    return target ? { kind: "zones", name: target.name } : null;
  },

  draw() {
    const target = currentTarget();
    drawTarget(target);
    setChildren(
      byId("room-list"),
      site.rooms.map((room) =>
        html(
          "button",
          { value: room.name, "aria-pressed": room === target },
          html("b", {}, room.name),
          html("span", { class: "quiet" }, knowledgeOf(room)),
        ),
      ),
    );
  },

  update() {
    const last = lastCapture("zone");
    const running = Boolean(last?.running);
    const transition = transitionOf(last);
    if (last && transition) return choose(transition === "ended" && last.saved && !last.error ? null : last.name);
    const target = currentTarget();
    const idle = target && !running;
    setDisabled("capture-room", !running && isBusy());
    setText("capture-room", target?.scans ? "Add a minute" : "Capture");
    showButtons({
      "capture-room": idle,
      "stop-room": running,
      "redo-room": idle && target.scans,
      "drop-room": idle && target.scans,
      "remove-room": idle && !target.scans && target.only_a_name,
    });
    showProgress(last, "room-progress", "room-note");
    showWstaChoice();
    drawFixes();
    drawCross();
  },
};
