// Builds the page's elements. Strings only ever become text nodes, so nothing from a robot is taken as markup.

export const $ = (id) => document.getElementById(id);

// A robot with no namespace is named "/".
export const robotTitle = (name) => (name === "/" ? "The robot" : name);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Makes `parent` hold one element for each item. An element stays while its key does, and so keeps the focus.
export function reconcile(parent, items, keyOf, build) {
  const keys = items.map(keyOf);
  for (const child of [...parent.children]) if (!keys.includes(child.key)) child.remove();
  return items.map((item, position) => {
    const key = keys[position];
    const element = [...parent.children].find((child) => child.key === key) ?? Object.assign(build(item), { key });
    if (parent.children[position] !== element) parent.insertBefore(element, parent.children[position] ?? null);
    return element;
  });
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // or a screen reader would repeat it
}

export const picture = (src, attributes) => h("img", { src, error: (event) => event.target.remove(), ...attributes });

// The candidates from above, with the robot in the middle, facing up.
function map(candidates, marked, choose) {
  const reach = Math.max(1, ...candidates.flatMap(({ path }) => path.map((point) => Math.hypot(...point))));
  const scale = 84 / reach;
  const metres = Math.floor(reach);
  const spokes = candidates.map((candidate, position) => {
    if (!candidate.path.length) return null;
    const points = candidate.path.map(([ahead, left]) => [-left * scale, -ahead * scale]);
    const [x, y] = points.at(-1);
    return svg(
      "g",
      { class: marked(candidate) && "marked", click: () => choose(candidate) },
      svg("polyline", { points: [[0, 0], ...points].join(" ") }),
      svg("circle", { cx: x, cy: y, r: 9 }),
      svg("text", { x, y }, String(position + 1)),
    );
  });
  return svg(
    "svg",
    { class: "map", viewBox: "-100 -100 200 200", role: "img", "aria-label": "The candidates from above" },
    svg("circle", { class: "ring", r: metres * scale }),
    svg("text", { class: "scale", x: 74, y: 93 }, `ring: ${metres} m`),
    spokes.reverse(),
    svg("path", { class: "robot", d: "M0 -10 L7 8 L0 4 L-7 8 Z" }),
  );
}

// A map and one button for each candidate. `detail` gives a candidate's small print.
export function choice(candidates, { marked, choose, detail = () => [], toggles = false }) {
  const buttons = candidates.map((candidate, position) =>
    h(
      "button",
      {
        class: marked(candidate) ? "candidate marked" : "candidate",
        "data-index": candidate.index,
        "aria-pressed": toggles && String(marked(candidate)),
        click: () => choose(candidate),
      },
      candidate.picture && picture(candidate.picture, { alt: `The view ${candidate.label}` }),
      h("kbd", {}, String(position + 1)),
      h("b", {}, candidate.label),
      h("small", {}, detail(candidate), candidate.caption),
    ),
  );
  const drawn = candidates.some(({ path }) => path.length) && map(candidates, marked, choose);
  return h("div", { class: "choice" }, drawn, h("div", { class: "candidates" }, buttons));
}

export const soFar = (actions) => h("p", { class: "quiet" }, `So far: ${actions.join(" → ") || "it has not moved"}.`);
