// Finding each name on the map a spot where it covers nothing. A box is [left, top, right, bottom] in pixels.

const ABOVE_PX = 10; // of the baseline
const BELOW_PX = 2;
const APART_PX = 2;

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

export function widthOf(text, weight = 400) {
  ruler.font = `${weight} 12px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

export class Labels {
  #marks = [];
  #labels = [];

  avoid([x, y], radius) {
    this.#marks.push([x - radius, y - radius, x + radius, y + radius]);
  }

  // Takes the first of `spots` that is free, each the middle of a baseline. One that `matters` may cover a mark.
  place(text, spots, { matters = false, weight } = {}) {
    const half = widthOf(text, weight) / 2 + APART_PX;
    const boxOf = ([x, y]) => [x - half, y - ABOVE_PX, x + half, y + BELOW_PX];
    const clearOf = (taken) => (spot) => {
      const box = boxOf(spot);
      return !taken.some((other) => overlap(box, other));
    };
    const free = spots.filter(clearOf(this.#labels));
    const spot = free.find(clearOf(this.#marks)) ?? (matters ? free[0] : undefined);
    if (spot) this.#labels.push(boxOf(spot));
    return spot;
  }
}
