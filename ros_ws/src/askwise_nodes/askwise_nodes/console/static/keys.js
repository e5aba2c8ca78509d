// Sends each key to the card or the audit that it is meant for. Enter is the browser's own: it presses what has the focus.

import { auditing, pressOnAudit } from "./audits.js";
import { cardOf, inView, keyed } from "./cards.js";
import { confirming } from "./confirm.js";

const FIELDS = "input:not([type=checkbox]), textarea, select";
const LULL = 1500; // without a key, after which typing that went astray is over
let lastTyped = { field: null, at: 0 };
let astrayAt = -Infinity;

export const typing = () => document.activeElement.matches(FIELDS);

document.addEventListener("input", ({ target }) => (lastTyped = { field: target, at: performance.now() }));
document.addEventListener("pointerdown", () => (astrayAt = -Infinity));

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const now = performance.now();
  if (event.ctrlKey || event.metaKey || event.altKey || key === "Tab" || confirming()) return;
  if (target.matches(FIELDS)) return key === "Escape" && target.blur();
  if (key === "Escape") astrayAt = -Infinity;
  // A card may close while someone types into it, or they may think that a box has the focus. The rest is no answer.
  const boxClosed = lastTyped.field?.isConnected === false && now - lastTyped.at < LULL;
  if (boxClosed || now - astrayAt < LULL) {
    astrayAt = now;
    return event.preventDefault();
  }
  const presses = key === "Enter" || key === " ";
  const card = cardOf(target);
  if (presses && card && (event.repeat || !inView(card))) return event.preventDefault();
  if (event.repeat && !key.startsWith("Arrow")) return;
  const ours = auditing() ? pressOnAudit(key, target) : !presses && keyed()?.press(key);
  if (ours) event.preventDefault();
  else if (key.length === 1 && key !== " ") astrayAt = now;
});
