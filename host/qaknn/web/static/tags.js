// The Tags view: naming and removing tags, and each receiver's state and room.

import {
  byId,
  html,
  onChoice,
  onClick,
  question,
  setAttributes,
  setChildren,
  setOptions,
  setText,
  setTextOf,
} from "./dom.js";
import { inputOf, onSubmit, typedText } from "./forms.js";
import { field, startAfresh } from "./layout_tools.js";
import { forgetNearby, pick, picked, pollNearby } from "./nearby.js";
import { setSelection } from "./selection.js";
import { edit, send } from "./server.js";
import { chooseFloor, isPlaced, named, now, receivers, site } from "./state.js";

const MAY_BE_A_KEY = /irk:|^[^:-]{11}/i; // also one that is pasted without its "irk:"
const KEY_IS_LOST = "Its IRK is deleted, and Undo does not bring that back.";

const identityField = inputOf("typed-tag", "identity");

/** @type {Map<string, ReturnType<typeof makeReceiverRow>>} */
let receiverRows = new Map();

/** @param {Tag} tag */
const hasKey = (tag) => tag.identity.startsWith("irk:");

/** @param {HTMLInputElement} nameField @param {string} identity */
async function nameTag(nameField, identity) {
  const name = typedText(nameField);
  const old = site.tags.find((tag) => tag.name.toLowerCase() === name.toLowerCase());
  const warning = old && `${old.name} is a tag already. ${hasKey(old) ? KEY_IS_LOST : ""}`;
  if (warning && !(await question(warning, ["Give it this identity"]))) return false;
  if (!(await send("../api/tags", { name, identity }))) return false;
  nameField.value = "";
  return true;
}

/** @param {string} text */
function setIdentityField(text) {
  identityField.value = text;
  identityField.classList.remove("secret");
}

/** @param {string} name */
async function removeTag(name) {
  const tag = named(site.tags, name);
  if (tag && hasKey(tag) && !(await question(`Remove ${name}? ${KEY_IS_LOST}`, ["Remove the tag"]))) return;
  edit("remove_wsta", { name });
}

/** @param {Tag} tag */
function tagRow({ name, identity }) {
  const words = html("p", {}, html("b", {}, name), html("span", { class: "quiet identity" }, identity));
  return html(
    "div",
    { class: "row" },
    words,
    html("button", { value: name, "aria-label": `Remove ${name}` }, "Remove"),
  );
}

/** @param {string} name @param {boolean} isToPlace */
function openInLayout(name, isToPlace) {
  chooseFloor(named(site.aps, name)?.floor ?? null);
  startAfresh(isToPlace ? "aps" : "select");
  if (isToPlace) field("label").value = name;
  else setSelection({ kind: "aps", name });
  location.hash = "layout";
}

/** A row is kept while others change, so that nothing typed is lost. @param {string} name */
function makeReceiverRow(name) {
  const state = html("span");
  const room = html("input", { list: "room-names", placeholder: "Its room", "aria-label": `The room of ${name}` });
  setAttributes(room, { maxlength: 100, autocomplete: "off", autocapitalize: "none" });
  room.onchange = async () => {
    const taken = await edit("set_receiver_zone", { name, zone: typedText(room) || null });
    if (!taken) room.value = room.defaultValue;
  };
  const place = html("button", { "aria-label": `Place ${name}` }, "Place");
  place.onclick = () => openInLayout(name, true);
  const change = html("button", { "aria-label": `Change ${name}` }, "Change");
  change.onclick = () => openInLayout(name, false);
  const heading = html("p", { class: "top" }, html("b", {}, name), state);
  const node = html("div", { class: "card receiver" }, heading, html("div", { class: "row" }, room, place, change));
  return { node, state, room, place };
}

function drawReceivers() {
  const before = receiverRows;
  receiverRows = new Map();
  for (const receiver of receivers()) {
    const row = before.get(receiver.name) ?? makeReceiverRow(receiver.name);
    const zone = receiver.zone ?? "";
    if (row.room.defaultValue !== zone) Object.assign(row.room, { defaultValue: zone, value: zone });
    row.place.hidden = isPlaced(receiver);
    receiverRows.set(receiver.name, row);
    if (!row.node.isConnected) byId("receivers").append(row.node);
  }
  for (const [name, { node }] of before) if (!receiverRows.has(name)) node.remove();
  setOptions(
    byId("room-names"),
    site.rooms.map((room) => room.name),
  );
}

function receiversNote() {
  if (!receivers().length) return "None is in use. Receivers add themselves as soon as they report.";
  return "Give each its room, and Live tells which room a tag is in. Place them on the map, and it shows a dot.";
}

onSubmit("new-tag", async () => {
  if (picked && (await nameTag(inputOf("new-tag", "tag"), picked))) forgetNearby();
});
onSubmit("typed-tag", async () => {
  const identity = identityField.value.trim();
  if (MAY_BE_A_KEY.test(identity)) setIdentityField("");
  if (await nameTag(inputOf("typed-tag", "tag"), identity)) setIdentityField("");
});
identityField.oninput = () => identityField.classList.toggle("secret", MAY_BE_A_KEY.test(identityField.value.trim()));
addEventListener("hashchange", () => setIdentityField(""));
onClick("unpick", () => pick(null));
onChoice("tag-list", removeTag);

/** @type {View} */
export const tagsView = {
  needsMap: () => false,
  enter: forgetNearby,

  draw() {
    setChildren(byId("tag-list"), site.tags.map(tagRow));
    byId("named-tags").hidden = !site.tags.length;
    setText("receivers-note", receiversNote());
    drawReceivers();
  },

  update() {
    pollNearby();
    for (const [name, { state }] of receiverRows) {
      const word = now.receivers[name] ?? "unknown";
      setTextOf(state, word);
      setAttributes(state, { class: `state ${word}` });
    }
  },
};
