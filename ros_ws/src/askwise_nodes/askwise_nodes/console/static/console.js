// Ties the page together.

import { call, follow } from "./api.js";
import { alertTo, bringIntoView, showAlarms, showSummons } from "./attention.js";
import { auditing, closeAudit, showAudits } from "./audits.js";
import { frameKeyed, guardCards } from "./cards.js";
import { $, keep, recall, robotTitle, setText } from "./elements.js";
import { showEndings } from "./endings.js";
import { loadHistory } from "./history.js";
import { typing } from "./keys.js";
import { openPlaces, placesView, remembers } from "./places.js";
import { fitRequests, showRequests } from "./requests.js";
import { showRobots } from "./robots.js";
import { forgetInstructions, loadGoals, showSending } from "./sending.js";
import { showTrips, WATCHED } from "./trips.js";
import { addView, onState, showTab, showView, tellListeners } from "./views.js";
import { openZones, takesZones, zonesView } from "./zones.js";

const main = document.querySelector("main");

addView("now", "Now", $("now"), fitRequests);
addView("history", "History", $("history"), loadHistory);
addView("places", "Places", placesView, openPlaces);
addView("zones", "Zones", zonesView, openZones);
addView("audits", "Audits", $("audits"), null, closeAudit);
onState(({ history, audits, robots }) => {
  showTab("history", history);
  showTab("places", robots.some(remembers));
  showTab("zones", robots.some(takesZones));
  showTab("audits", Boolean(audits?.waiting || audits?.done), audits?.waiting);
});

function showWelcome(robots) {
  const simulated = robots.length > 0 && robots.every((robot) => robot.simulated);
  const learns = robots.some(remembers) ? " Guide it to a place once, and it goes there alone the next time." : "";
  const text = `${simulated ? "This robot is simulated. It follows" : "Your robot follows"} directions in plain words, and asks you here when it is unsure of the way.${learns}`;
  setText($("welcome").firstChild, text);
  $("welcome").hidden = recall("welcomed", false);
}

// What is said when no card is.
function quietWord(robots) {
  if (!robots.length) return "No robot is in contact. One shows here as soon as its navigator runs.";
  const working = robots.filter(({ state }) => state !== "lost");
  if (working.length < robots.length || working.some(({ refusal }) => refusal)) return "";
  return robots.length === 1 ? `${robotTitle(robots[0].name)} is ready for a trip.` : "No robot needs you now.";
}

function show(state) {
  if (main.hidden) loadGoals();
  main.hidden = $("tabs").hidden = false;
  $("login").hidden = true;
  $("sign-out").hidden = !state.locked;
  document.body.classList.remove("offline");
  setText($("connection"), "Live");
  robotTitle.alone = state.robots.length === 1 && state.robots[0].name;
  showWelcome(state.robots);
  showAlarms(state);
  showRequests(state.requests, state.robots);
  showTrips(state.robots);
  showEndings(state.endings, state.robots.length <= WATCHED, state.history);
  const empty = !$("stage").querySelector("article");
  $("now").classList.toggle("empty", empty);
  setText($("nobody"), empty ? quietWord(state.robots) : "");
  showSending(state.robots);
  showRobots(state.robots);
  showAudits(state.audits);
  showTab("now", true, state.requests.length);
  tellListeners(state);
  fitRequests();
  guardCards(true);
  alertTo(state, auditing() || typing());
  frameKeyed();
}

// Nothing of the home stays in the page, or in the browser's storage.
let leaving = false;
function leave() {
  if (leaving) return;
  leaving = true;
  forgetInstructions();
  location.reload();
}

function lost(needsToken) {
  document.body.classList.add("offline");
  setText($("connection"), needsToken ? "Locked" : "Reconnecting");
  guardCards(false);
  if (!needsToken) return;
  if (!main.hidden) return leave();
  $("tabs").hidden = $("sign-out").hidden = $("summons").hidden = true;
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
  if (await call("logout", {})) leave();
});
$("summons").addEventListener("click", () => {
  showView("now");
  $("summons").blur();
  bringIntoView($("requests").firstElementChild);
});
$("welcome").lastChild.addEventListener("click", () => {
  keep("welcomed", true);
  $("welcome").hidden = true;
  fitRequests();
  guardCards(true);
});
document.addEventListener("click", ({ target }) => $("settings").contains(target) || ($("settings").open = false));
for (const kind of ["scroll", "resize", "focusin", "click"]) {
  addEventListener(kind, () => {
    frameKeyed();
    showSummons();
  });
}

const showName = () => setText($("who"), $("name").value.trim() || "Settings");
try {
  $("name").value = localStorage.getItem("askwise-name") ?? "";
  $("name").addEventListener("input", () => localStorage.setItem("askwise-name", $("name").value));
} catch {
  // Storage is off, so the name lasts until a reload.
}
$("name").addEventListener("input", showName);
showName();
