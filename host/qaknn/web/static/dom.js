// Building elements, and speaking to the user. Text only ever goes in as text, so no name can become markup.

export const byId = (id) => document.getElementById(id);

// Unchanged ones are left alone, or the browser would draw the element again.
export function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
}

function fill(node, attributes, children) {
  setAttributes(node, attributes);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Unchanged text is left alone, or a screen reader would say it again.
export function setTextOf(node, text) {
  const unbroken = text.replace(/(?<=\d) (?=(m|s|dBm?)\b)/g, "\u00a0"); // a unit stays with its number
  if (node.textContent !== unbroken) node.textContent = unbroken;
}

export const setText = (id, text) => setTextOf(byId(id), text);

// Unchanged children are left alone, or an open list would close and a button lose the focus.
export function setChildren(parent, children) {
  const same = children.length === parent.children.length &&
    children.every((child, index) => child.isEqualNode(parent.children[index]));
  if (!same) parent.replaceChildren(...children);
}

const listed = new WeakMap(); // what each list holds, since making thousands of options is slow

export function setOptions(select, values, label = String) {
  const key = JSON.stringify([values, values.map((value) => label(value))]);
  if (listed.get(select) === key) return;
  listed.set(select, key);
  select.replaceChildren(...values.map((value) => html("option", { value }, label(value))));
}

// Shows the element only while it has something to say.
export function setNotice(id, text) {
  setText(id, text ?? "");
  byId(id).hidden = !text;
}

const TOAST_MS = 9000;
let toastTimer;

export function complain(message) {
  setNotice("toast", message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(setNotice, TOAST_MS, "toast", "");
}

// Resolves to the answer that was chosen, or to "" if the user cancels.
export function question(text, answers) {
  const dialog = byId("question");
  setText("question-text", text);
  byId("answers").replaceChildren(...answers.map((value) => html("button", { value }, value)));
  byId("answers").onclick = ({ target }) => target.value && dialog.close(target.value);
  byId("cancel").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

const COLOURS = ["#2f7de1", "#c2409a", "#0d9488", "#8257e6", "#b7791f", "#64748b"];
export const colour = (index) => `--colour: ${COLOURS[index % COLOURS.length]}`;

export const place = ({ x, y }) => `x ${x.toFixed(2)}, y ${y.toFixed(2)} m`;

// The server puts commands in backticks, as a terminal shows them.
export const plain = (message) => message.replaceAll("`", "");

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
