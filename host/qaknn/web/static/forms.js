// Reading what is typed into a form, and filling it from the site.

import { byId } from "./dom.js";

/** @param {string} formId @param {string} name */
export const inputOf = (formId, name) =>
  /** @type {HTMLInputElement} */ (byId(formId, HTMLFormElement).elements.namedItem(name));

/** @param {string} id @param {() => unknown} action */
export function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

/** @param {HTMLInputElement} input */
export const typedNumber = (input) => (input.value === "" ? null : input.valueAsNumber);
/** @param {HTMLInputElement} input */
export const typedText = (input) => input.value.trim().replace(/\s+/g, " ");
/** @param {HTMLInputElement} input */
export const typedFloor = (input) =>
  /^[+-]?\d{1,15}$/.test(typedText(input)) ? Number(input.value) : typedText(input);

/**
 * A field is filled only when the site's value changes, so that a redraw never wipes what is typed.
 * @type {Map<string, { values: Record<string, unknown>, subject: string }>}
 */
const filled = new Map();

/** @param {string} id @param {Record<string, unknown>} values */
export function fill(id, values, subject = "") {
  const before = filled.get(id);
  filled.set(id, { values, subject });
  for (const [name, value] of Object.entries(values)) {
    if (before?.subject !== subject || before.values[name] !== value) inputOf(id, name).value = String(value ?? "");
  }
}

/** So that its next fill sets every field. @param {string} id */
export const forgetFilled = (id) => filled.delete(id);
