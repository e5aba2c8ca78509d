// The page's tabs, and who is told of each new state.

import { $, h, setText } from "./elements.js";

const views = new Map();
const listeners = [];
let current = "now";

export const currentView = () => current;
export const onState = (listener) => listeners.push(listener);
export const tellListeners = (state) => listeners.forEach((listener) => listener(state));

// `onShow` is called each time that the tab is opened, and `onHide` when it is left.
export function addView(name, title, element, onShow, onHide) {
  const tab = h("button", { "aria-current": name === current && "page", click: () => showView(name) }, title, h("span", { class: "count" }));
  if (!element.isConnected) document.querySelector("main").append(element);
  element.hidden = name !== current;
  $("tabs").append(tab);
  views.set(name, { tab, element, onShow, onHide });
}

export function showView(name) {
  if (name !== current) views.get(current).onHide?.();
  current = name;
  for (const [key, { tab, element }] of views) {
    element.hidden = key !== name;
    tab.ariaCurrent = key === name ? "page" : null;
  }
  scrollTo(0, 0);
  views.get(name).onShow?.();
}

// `count` is the number of things there that wait for a person.
export function showTab(name, shown, count = 0) {
  const { tab } = views.get(name);
  tab.hidden = !shown;
  setText(tab.lastChild, count ? String(count) : "");
  if (!shown && current === name) showView("now");
}
