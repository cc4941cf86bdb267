// Building elements. Text only ever goes in as text, so no name can become markup.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Unchanged text is left alone, or a screen reader would say it again.
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Unchanged options are left alone, or an open list would close.
export function setOptions(select, values, label = String) {
  const options = values.map((value) => html("option", { value }, label(value)));
  const same = options.length === select.children.length &&
    options.every((option, index) => option.isEqualNode(select.children[index]));
  if (!same) select.replaceChildren(...options);
}

const COLOURS = ["#2f7de1", "#c2409a", "#0d9488", "#8257e6", "#b7791f", "#64748b"];
export const colour = (index) => `--colour: ${COLOURS[index % COLOURS.length]}`;

export const place = ({ x, y }) => `x ${x.toFixed(2)}, y ${y.toFixed(2)} m`;
