// Rooms by name: adding them, and capturing each while walking about in it.

import { isBusy, lastCapture, news, orderCapture, showButtons, showWstaChoice, turnOf } from "./capture.js";
import { byId, counted, html, setChildren, setText } from "./dom.js";
import { carrying, drawCross, drawFixes } from "./live.js";
import { redraw } from "./map.js";
import { edit, named, send, state } from "./server.js";

let choice = null; // a room's name. Without one, the target is the first that needs a capture.

// A zone that is drawn, or that has RPs, is known from positions, and needs none.
const nextRoom = () => state.site.rooms.find((room) => !room.scans && (room.only_a_name || !state.site.gives_positions));

function target() {
  const last = lastCapture("zone");
  return named("rooms", last?.running ? last.name : choice) ?? nextRoom();
}

function choose(name) {
  choice = name;
  document.querySelector("aside").scrollTop = 0;
  redraw();
}

function drawTarget(aim) {
  if (aim) {
    setText("room-title", `Walk about ${aim.name}`);
    setText("room-detail", aim.scans ? `${counted(aim.scans, "scan")} so far` : "Carry the WSTA to every part of it for a minute.");
  } else if (state.site.rooms.some((room) => room.scans)) {
    setText("room-title", "Every room is captured");
    setText("room-detail", "Live now tells who is in which. Choose a room to give it more scans.");
  } else {
    setText("room-title", "Name your rooms");
    setText("room-detail", `They need no outline, and the APs need no position.${state.site.rooms.length ? " A zone that is on the map can be captured too." : ""}`);
  }
}

byId("new-room").onsubmit = async (event) => {
  event.preventDefault();
  const field = event.target.elements.room;
  const names = field.value.split(",").map((name) => name.trim()).filter(Boolean);
  field.value = "";
  for (const [index, name] of names.entries()) {
    if (await edit("add_zone", { name })) continue;
    field.value = names.slice(index).join(", ");
    return;
  }
};
byId("capture-room").onclick = () => orderCapture("capture-zone", { zone: target().name });
byId("redo-room").onclick = () => orderCapture("capture-zone", { zone: target().name, redo: true });
byId("stop-room").onclick = () => send("stop");
byId("drop-room").onclick = () => edit("drop_zone_captures", { zone: target().name });
byId("remove-room").onclick = () => edit("remove_zone", { name: target().name });
byId("room-list").onclick = ({ target: node }) => node.closest("button") && choose(node.closest("button").value);

export const naming = {
  ...carrying,
  pickable: [],
  needsMap: () => state.site.gives_positions,

  get selected() {
    return { kind: "zones", name: target()?.name };
  },

  draw() {
    const aim = target();
    drawTarget(aim);
    setChildren(byId("room-list"), state.site.rooms.map((room) =>
      html("button", { value: room.name, "aria-pressed": room === aim },
        html("b", {}, room.name),
        html("span", { class: "quiet" }, room.scans ? `${counted(room.scans, "scan")}` : room.only_a_name ? "not captured" : "on the map"))));
  },

  update() {
    const last = lastCapture("zone");
    const running = Boolean(last?.running);
    const turn = turnOf(last);
    if (turn) return choose(turn === "ended" && last.saved && !last.error ? null : last.name);
    const aim = target();
    const idle = Boolean(aim) && !running;
    byId("capture-room").disabled = !running && isBusy();
    setText("capture-room", aim?.scans ? "Add a minute" : "Capture");
    showButtons({
      "capture-room": idle,
      "stop-room": running,
      "redo-room": idle && aim.scans,
      "drop-room": idle && aim.scans,
      "remove-room": idle && !aim.scans && aim.only_a_name,
    });
    byId("room-progress").hidden = !running;
    if (last) Object.assign(byId("room-progress"), { max: last.wanted, value: last.saved });
    setText("room-note", last ? news(last) : "");
    showWstaChoice();
    drawFixes();
    drawCross();
  },
};
