// From metres to pixels and back, with taps, drags, pans, pinches and zooms.

import { isSecondTap } from "./taps.js";

const MARGIN_PX = { left: 48, right: 26, top: 68, bottom: 46 }; // for the metres, the labels and the buttons
const TAP_PX = 6;

/**
 * @typedef {{ at: Pair, target: Element, follow: FollowDrag | null, moved: boolean }} Press
 * @typedef {object} Handlers
 * @property {() => void} redraw
 * @property {(spot: Point, target: Element) => void} tap
 * @property {(spot: Point, target: Element) => FollowDrag | null} grab With null, the drag pans the map.
 */

/** @param {Pair} pair */
export const toPoint = ([x, y]) => ({ x, y });

export class Viewport {
  width = 0;
  height = 0;
  /** @type {Box} */
  bounds = [0, 0, 1, 1];
  zoom = 1;
  /** @type {Pair} */
  pan = [0, 0];
  /** @type {Press | null} */
  #press = null; // of one finger, or the mouse
  /** @type {Map<number, Pair>} */
  #pointers = new Map(); // where each one that is down is

  /** @param {SVGSVGElement} element @param {Handlers} handlers */
  constructor(element, { redraw, tap, grab }) {
    this.element = element;
    this.redraw = redraw;
    new ResizeObserver(() => {
      const { width, height } = element.getBoundingClientRect();
      this.width = width;
      this.height = height;
      redraw();
    }).observe(element);
    element.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        this.zoomBy(Math.exp(-event.deltaY / 400), this.#pixels(event));
      },
      { passive: false },
    );
    element.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      element.setPointerCapture(event.pointerId);
      if (event.isPrimary) this.#pointers.clear();
      this.#pointers.set(event.pointerId, this.#pixels(event));
      if (this.#pointers.size > 1) return this.#abandonPress();
      const target = /** @type {Element} */ (event.target);
      const at = this.#pixels(event);
      this.#press = { at, target, follow: grab(this.toMetres(at), target), moved: false };
    });
    element.addEventListener("pointermove", (event) => {
      if (!this.#pointers.has(event.pointerId)) return;
      if (this.#pointers.size > 1) this.#pinch(event);
      else this.#move(event);
      this.#pointers.set(event.pointerId, this.#pixels(event));
    });
    element.addEventListener("pointercancel", (event) => {
      this.#pointers.delete(event.pointerId);
      this.#abandonPress();
    });
    element.addEventListener("pointerup", (event) => {
      const press = this.#press;
      this.#pointers.delete(event.pointerId);
      this.#press = null;
      if (!press) return;
      const spot = this.toMetres(this.#pixels(event));
      if (press.moved) press.follow?.(spot, true);
      else if (!isSecondTap(event)) tap(spot, press.target);
    });
  }

  get scale() {
    const [left, bottom, right, top] = this.bounds;
    const fit = Math.min(
      (this.width - MARGIN_PX.left - MARGIN_PX.right) / (right - left),
      (this.height - MARGIN_PX.top - MARGIN_PX.bottom) / (top - bottom),
    );
    return Math.max(fit, 0.01) * this.zoom;
  }

  /** @returns {Pair} */
  get #centre() {
    const [left, bottom, right, top] = this.bounds;
    return [(left + right) / 2 + this.pan[0], (bottom + top) / 2 + this.pan[1]];
  }

  /** Where `#centre` is drawn. @returns {Pair} */
  get #middle() {
    return [(this.width + MARGIN_PX.left - MARGIN_PX.right) / 2, (this.height + MARGIN_PX.top - MARGIN_PX.bottom) / 2];
  }

  /** @param {Pair} pixels */
  shows([across, down], beyond = 0) {
    return across >= -beyond && across <= this.width + beyond && down >= -beyond && down <= this.height + beyond;
  }

  /** @param {Point} spot @returns {Pair} */
  toPixels({ x, y }) {
    const [centreX, centreY] = this.#centre;
    const [middleX, middleY] = this.#middle;
    const { scale } = this;
    return [middleX + (x - centreX) * scale, middleY - (y - centreY) * scale];
  }

  /** @param {Pair} pixels */
  toMetres([across, down]) {
    const [centreX, centreY] = this.#centre;
    const [middleX, middleY] = this.#middle;
    const { scale } = this;
    const round = (/** @type {number} */ metres) => Math.round(metres * 100) / 100;
    return {
      x: round(centreX + (across - middleX) / scale),
      y: round(centreY - (down - middleY) / scale),
    };
  }

  /** The attribute that puts an SVG element at the spot. @param {Point} spot */
  at(spot) {
    return { transform: `translate(${this.toPixels(spot)})` };
  }

  /** Of an SVG polyline or polygon. @param {Point[]} spots */
  points(spots) {
    return spots.map((spot) => this.toPixels(spot)).join(" ");
  }

  /**
   * The attributes of an SVG rectangle or image.
   * @param {number} x @param {number} y @param {number} width @param {number} depth
   */
  box(x, y, width, depth) {
    const [left, top] = this.toPixels({ x, y: y + depth });
    return { x: left, y: top, width: width * this.scale, height: depth * this.scale };
  }

  /** @param {number} factor */
  zoomBy(factor, about = this.#middle) {
    const before = this.toMetres(about);
    this.zoom = Math.min(Math.max(this.zoom * factor, 0.3), 100);
    const after = this.toMetres(about);
    this.pan = [this.pan[0] + before.x - after.x, this.pan[1] + before.y - after.y];
    if (factor < 1 && this.zoom <= 1) this.pan = [0, 0]; // zooming out always finds the room again
    this.redraw();
  }

  // What was being dragged stays where it was.
  #abandonPress() {
    const moved = this.#press?.moved;
    this.#press = null;
    if (moved) this.redraw();
  }

  /** Zooms about the finger that stays, by as much as the other moved from it. @param {PointerEvent} event */
  #pinch(event) {
    const anchor = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    const before = this.#pointers.get(event.pointerId);
    if (!anchor || !before) return;
    /** @param {Pair} pixels */
    const fromAnchor = ([across, down]) => Math.max(Math.hypot(across - anchor[0], down - anchor[1]), 1);
    this.zoomBy(fromAnchor(this.#pixels(event)) / fromAnchor(before), anchor);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const press = this.#press;
    if (!press) return;
    const at = this.#pixels(event);
    const across = at[0] - press.at[0];
    const down = at[1] - press.at[1];
    if (!press.moved && Math.hypot(across, down) < TAP_PX) return;
    press.moved = true;
    press.at = at;
    if (press.follow) return press.follow(this.toMetres(at), false);
    this.pan = [this.pan[0] - across / this.scale, this.pan[1] + down / this.scale];
    this.redraw();
  }

  /** @param {MouseEvent} event @returns {Pair} */
  #pixels(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }
}
