// From metres to pixels and back, with taps, drags, pans and zooms.

const MARGIN_PX = 46;
const TAP_PX = 6;

export class Viewport {
  bounds = [0, 0, 1, 1];
  zoom = 1;
  pan = [0, 0];
  #press = null;

  // `grab(element)` may return a function that follows a drag of that element.
  constructor(element, { redraw, tap, grab }) {
    Object.assign(this, { element, redraw });
    new ResizeObserver(() => {
      ({ width: this.width, height: this.height } = element.getBoundingClientRect());
      redraw();
    }).observe(element);
    element.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 400), this.#pixels(event));
    }, { passive: false });
    element.addEventListener("pointerdown", (event) => {
      if (!event.isPrimary || event.button) return;
      element.setPointerCapture(event.pointerId);
      this.#press = { at: this.#pixels(event), target: event.target, follow: grab(event.target) };
    });
    element.addEventListener("pointermove", (event) => event.isPrimary && this.#move(event));
    element.addEventListener("pointercancel", () => (this.#press = null));
    element.addEventListener("pointerup", (event) => {
      const press = this.#press;
      if (!press || !event.isPrimary) return;
      this.#press = null;
      const spot = this.toMetres(this.#pixels(event));
      if (!press.moved) tap(spot, press.target);
      else press.follow?.(spot, true);
    });
  }

  get scale() {
    const [left, bottom, right, top] = this.bounds;
    const fit = Math.min(
      (this.width - 2 * MARGIN_PX) / (right - left),
      (this.height - 2 * MARGIN_PX) / (top - bottom),
    );
    return Math.max(fit, 0.01) * this.zoom;
  }

  get #centre() {
    const [left, bottom, right, top] = this.bounds;
    return [(left + right) / 2 + this.pan[0], (bottom + top) / 2 + this.pan[1]];
  }

  toPixels({ x, y }) {
    const [[centreX, centreY], scale] = [this.#centre, this.scale];
    return [this.width / 2 + (x - centreX) * scale, this.height / 2 - (y - centreY) * scale];
  }

  toMetres([across, down]) {
    const [[centreX, centreY], scale] = [this.#centre, this.scale];
    const round = (metres) => Math.round(metres * 100) / 100;
    return {
      x: round(centreX + (across - this.width / 2) / scale),
      y: round(centreY - (down - this.height / 2) / scale),
    };
  }

  zoomBy(factor, about = [this.width / 2, this.height / 2]) {
    const before = this.toMetres(about);
    this.zoom = Math.min(Math.max(this.zoom * factor, 0.3), 100);
    const after = this.toMetres(about);
    this.pan = [this.pan[0] + before.x - after.x, this.pan[1] + before.y - after.y];
    if (factor < 1 && this.zoom <= 1) this.pan = [0, 0]; // zooming out always finds the room again
    this.redraw();
  }

  #move(event) {
    const press = this.#press;
    if (!press) return;
    const at = this.#pixels(event);
    const [across, down] = [at[0] - press.at[0], at[1] - press.at[1]];
    if (!press.moved && Math.hypot(across, down) < TAP_PX) return;
    Object.assign(press, { moved: true, at });
    if (press.follow) return press.follow(this.toMetres(at), false);
    this.pan = [this.pan[0] - across / this.scale, this.pan[1] + down / this.scale];
    this.redraw();
  }

  #pixels(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }
}
