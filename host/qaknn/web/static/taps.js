// A double tap acts once, whatever the first tap has put under the finger. So does a double press of Enter.

const DOUBLE_TAP_MS = 500;
const SAME_PLACE_PX = 30;
const CONTROLS = "button:not([data-repeats]), a, summary, [type=checkbox], [type=file]";

/** @type {{ timeStamp: number, clientX: number, clientY: number, control: Element | null } | null} */
let lastTap = null;

/**
 * A key's click has no place, so any two count as at the same one.
 * @param {MouseEvent} event @param {Element | null} control
 */
export function isSecondTap(event, control = null) {
  const first = lastTap;
  const { timeStamp, clientX, clientY } = event;
  lastTap = { timeStamp, clientX, clientY, control };
  if (!first || timeStamp - first.timeStamp > DOUBLE_TAP_MS) return false;
  const apartPx = Math.hypot(clientX - first.clientX, clientY - first.clientY);
  return apartPx < SAME_PLACE_PX || (control !== null && control === first.control);
}

/** @param {MouseEvent} event */
function dropSecondTap(event) {
  const control = event.target instanceof Element && event.target.closest(CONTROLS);
  if (!control || !isSecondTap(event, control)) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", dropSecondTap, { capture: true });

// After typing, or a move to another control, the next press is meant.
addEventListener("input", (event) => {
  if (event instanceof InputEvent) lastTap = null;
});
addEventListener("keydown", ({ key }) => {
  if (key !== "Enter" && key !== " ") lastTap = null;
});
