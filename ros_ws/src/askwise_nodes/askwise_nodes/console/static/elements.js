// Builds the page's elements. Strings only ever become text nodes, so nothing from a robot is taken as markup.

export const $ = (id) => document.getElementById(id);

// A robot with no namespace is named "/". `robotTitle.alone` is the name of a console's only robot, which needs none.
export const robotTitle = (name) => (name === "/" || name === robotTitle.alone ? "The robot" : name);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text) + (/[.!?]$/.test(text) ? "" : ".");
export const counted = (count, word) => `${count} ${word}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
// A day, or a time as the console or JavaScript gives it. The console's own time zone is kept, as the history's days are.
export function when(moment, withTime = true) {
  const local = typeof moment === "string" ? new Date(moment.length > 10 ? moment.slice(0, 19) : `${moment}T12:00`) : new Date(moment);
  return local.toLocaleString([], withTime ? { dateStyle: "medium", timeStyle: "short" } : { weekday: "short", day: "numeric", month: "short", year: "numeric" });
}
// An operator's name is followed by a mark that tells their pages apart.
export const person = (responder) => responder?.replace(/ \(\w+\)$/, "") || "an operator";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(3).filter((child) => child));
  return element;
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const kbd = (key) => h("kbd", { "aria-hidden": "true" }, key);

// It shows only while its button has the focus, which is when Enter presses it.
export const enterKey = () => h("kbd", { class: "enter", "aria-hidden": "true" }, "↵");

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

// Builds what `parent` holds anew when `value` has changed. It is empty while `value` is.
export const redraw = (parent, value, build) => reconcile(parent, value ? [value] : [], (one) => JSON.stringify(one), build)[0];

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // or a screen reader would repeat it
}

export const picture = (src, attributes) => h("img", { src, error: (event) => event.target.remove(), ...attributes });

// The browser's storage, which may be switched off. A value then lasts until a reload.
export function recall(key, otherwise) {
  try {
    return JSON.parse(localStorage.getItem(`askwise-${key}`)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function keep(key, value) {
  try {
    localStorage.setItem(`askwise-${key}`, JSON.stringify(value));
  } catch {
    // See above.
  }
}
