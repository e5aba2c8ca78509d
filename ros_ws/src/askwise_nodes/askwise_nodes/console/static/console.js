// Ties the page together.

import { call, follow } from "./api.js";
import { alertTo, bringIntoView, showSummons } from "./attention.js";
import { auditing, closeAudit, pressOnAudit, showAudits } from "./audits.js";
import { cardOf, frameKeyed, guardCards, inView, keyed } from "./cards.js";
import { $, setText } from "./elements.js";
import { showEndings } from "./endings.js";
import { showRequests } from "./requests.js";
import { showRobots } from "./robots.js";
import { loadGoals } from "./sending.js";
import { showTrips, WATCHED } from "./trips.js";

const main = document.querySelector("main");
const FIELDS = "input:not([type=checkbox]), textarea, select";
const typing = () => document.activeElement.matches(FIELDS);

function show(state) {
  if (main.hidden) loadGoals();
  main.hidden = false;
  $("login").hidden = true;
  $("sign-out").hidden = !state.locked;
  document.body.classList.remove("offline");
  setText($("connection"), "Live");
  showRequests(state.requests, state.robots);
  showTrips(state.robots);
  showEndings(state.endings, state.robots.length <= WATCHED);
  $("nobody").hidden = Boolean(main.querySelector(".request, .trip, .watched, .ending:not(.earlier)"));
  showRobots(state.robots);
  showAudits(state.audits);
  guardCards(true);
  alertTo(state.requests, auditing() || typing());
  frameKeyed(auditing());
}

function lost(needsToken) {
  document.body.classList.add("offline");
  setText($("connection"), needsToken ? "Locked" : "Reconnecting");
  guardCards(false);
  if (!needsToken) return;
  main.hidden = $("sign-out").hidden = $("summons").hidden = true;
  $("login").hidden = false;
  $("token").focus();
}

const connect = follow(show, lost);

$("login").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!(await call("login", { token: $("token").value }))) return;
  $("token").value = "";
  $("token").blur();
  connect();
});
$("sign-out").addEventListener("click", async () => {
  closeAudit();
  if (await call("logout", {})) location.reload();
});
$("summons").addEventListener("click", () => {
  closeAudit();
  $("summons").blur();
  bringIntoView($("requests").firstElementChild);
});
for (const kind of ["scroll", "resize", "focusin"]) addEventListener(kind, () => (frameKeyed(auditing()), showSummons()), { passive: true });

// A card may close while someone types into it. The rest of what they type must not answer the next one.
const PAUSE = 1500;
let lastTyped = { field: null, at: 0 };
document.addEventListener("input", ({ target }) => (lastTyped = { field: target, at: performance.now() }));

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey || event.altKey || key === "Tab") return;
  if (target.matches(FIELDS)) return key === "Escape" && target.blur();
  if (lastTyped.field?.isConnected === false && performance.now() - lastTyped.at < PAUSE) return (lastTyped.at = performance.now());
  const presses = key === "Enter" || key === " "; // the browser's own keys for the button that has the focus
  const card = cardOf(target);
  if (presses && card && (event.repeat || auditing() || !inView(card))) return event.preventDefault();
  if (event.repeat && !key.startsWith("Arrow")) return;
  const ours = auditing() ? pressOnAudit(key, target) : !(presses && target.matches("button, summary, input")) && keyed()?.press(key);
  if (ours) event.preventDefault();
});

try {
  $("name").value = localStorage.getItem("askwise-name") ?? "";
  $("name").addEventListener("input", () => localStorage.setItem("askwise-name", $("name").value));
} catch {
  // Storage is off, so the name lasts until a reload.
}
