// Building elements, and speaking to the user. Text only ever goes in as text, so no name can become markup.

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} id @param {new () => T} [type] @returns {T}
 */
export function byId(id, type) {
  const node = /** @type {Element | null} */ (document.getElementById(id));
  if (!(node instanceof (type ?? HTMLElement))) throw new Error(`index.html has no such element as #${id}.`);
  return /** @type {T} */ (node);
}

/** @param {string} id */
export const dropdown = (id) => byId(id, HTMLSelectElement);

/** @param {string} id @param {() => unknown} action */
export function onClick(id, action) {
  byId(id).onclick = () => void action();
}

/**
 * For the buttons of a list, each of which has a value.
 * @param {string} id @param {(value: string) => unknown} action
 */
export function onChoice(id, action) {
  byId(id).onclick = ({ target }) => {
    const button = target instanceof Element && target.closest("button");
    if (button) action(button.value);
  };
}

/**
 * Unchanged ones are left alone, or the browser would draw the element again.
 * @param {Element} node @param {Attributes} attributes
 */
export function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (node.getAttribute(name) !== String(value)) node.setAttribute(name, String(value));
  }
}

/** @template {Element} T @param {T} node @param {Attributes} attributes @param {Child[]} children */
function fill(node, attributes, children) {
  setAttributes(node, attributes);
  for (const child of children) {
    if (child || child === 0) node.append(typeof child === "number" ? String(child) : child);
  }
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {SVGElement}
 */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Unchanged text is left alone, or a screen reader would say it again.
 * @param {Node | null} node @param {string} text
 */
export function setTextOf(node, text) {
  const unbroken = text.replace(/(?<=\d) (?=(m|s|dBm?)\b)/g, "\u00a0"); // a unit stays with its number
  if (node && node.textContent !== unbroken) node.textContent = unbroken;
}

/** @param {string} id @param {string} text */
export const setText = (id, text) => setTextOf(byId(id), text);

/**
 * Unchanged children are left alone, or an open list would close and a button lose the focus.
 * @param {Element} parent @param {Element[]} children
 */
export function setChildren(parent, children) {
  const same =
    children.length === parent.children.length &&
    children.every((child, index) => child.isEqualNode(parent.children.item(index)));
  if (!same) parent.replaceChildren(...children);
}

/** @type {WeakMap<Element, string>} */
const listed = new WeakMap(); // what each list holds, since making thousands of options is slow

/** @template T @param {Element} select @param {readonly T[]} values @param {(value: T) => string} label */
export function setOptions(select, values, label = String) {
  const key = JSON.stringify([values, values.map((value) => label(value))]);
  if (listed.get(select) === key) return;
  listed.set(select, key);
  select.replaceChildren(...values.map((value) => html("option", { value: String(value) }, label(value))));
}

/**
 * Shows the element only while it has something to say.
 * @param {string} id @param {string | null | undefined} text
 */
export function setNotice(id, text) {
  setText(id, text ?? "");
  byId(id).hidden = !text;
}

/** @param {string} id @param {boolean} isDisabled */
export const setDisabled = (id, isDisabled) => byId(id).toggleAttribute("disabled", isDisabled);

/**
 * Shows each button or hides it. The focus passes from one that goes to the first that stays.
 * @param {Record<string, unknown>} shown
 */
export function showButtons(shown) {
  const buttons = Object.keys(shown).map((id) => byId(id));
  const focused = buttons.find((button) => button === document.activeElement);
  for (const button of buttons) button.hidden = !shown[button.id];
  if (focused?.hidden) buttons.find((button) => !button.hidden)?.focus();
}

export function scrollPanelToTop() {
  byId("panel").scrollTop = 0;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

const TOAST_MS = 9000;
let toastTimer = 0;

/** @param {string} message */
export function showError(message) {
  setNotice("toast", withoutBackticks(message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setNotice("toast", ""), TOAST_MS);
}

/**
 * Resolves to the answer that was chosen, or to "" if the user cancels.
 * @param {string} text @param {string[]} answers @returns {Promise<string>}
 */
export function question(text, answers) {
  const dialog = byId("question", HTMLDialogElement);
  setText("question-text", text);
  byId("answers").replaceChildren(...answers.map((value) => html("button", { value }, value)));
  onChoice("answers", (answer) => dialog.close(answer));
  onClick("cancel", () => dialog.close());
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue);
  });
}

const COLOURS = ["#2f7de1", "#c2409a", "#0d9488", "#8257e6", "#b7791f", "#64748b"];
/** @param {number} index */
export const colour = (index) => `--colour: ${COLOURS[index % COLOURS.length]}`;

/** @param {Point} point */
export const formatPoint = ({ x, y }) => `x ${x.toFixed(2)}, y ${y.toFixed(2)} m`;

/** The server puts commands in backticks, as a terminal shows them. @param {string} message */
export const withoutBackticks = (message) => message.replaceAll("`", "");

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
