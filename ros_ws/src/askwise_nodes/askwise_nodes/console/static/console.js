// Ties the page together.

import { call, follow } from "./api.js";
import { pressOnAudit, showAudits } from "./audits.js";
import { $, setText } from "./elements.js";
import { freezeRequests, pressOnRequest, showRequests } from "./requests.js";
import { loadGoals, showRobots } from "./robots.js";

const main = document.querySelector("main");

function show(state) {
  if (main.hidden) loadGoals();
  main.hidden = false;
  $("login").hidden = true;
  document.body.classList.remove("offline");
  setText($("connection"), "Live");
  showRequests(state.requests);
  showRobots(state.robots);
  showAudits(state.audits);
}

function lost(needsToken) {
  document.body.classList.add("offline");
  setText($("connection"), needsToken ? "Locked" : "Reconnecting");
  freezeRequests();
  if (!needsToken) return;
  main.hidden = true;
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

// A card may close while someone types a correction into it. The rest of the number must not answer the next one.
let correcting = false;
document.addEventListener("focusin", ({ target }) => (correcting = target.matches(".concept input")));
document.addEventListener("pointerdown", ({ target }) => (correcting = target.matches(".concept input")));

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape") {
    correcting = false;
    target.blur();
  }
  if (correcting || target.matches("input, textarea, select") || !/^[1-9x]$/i.test(key)) return;
  // While someone labels, a key must never move a robot.
  if (target.closest("#audits")) pressOnAudit(key);
  else pressOnRequest(key.toLowerCase(), target);
});

try {
  $("name").value = localStorage.getItem("askwise-name") ?? "";
  $("name").addEventListener("input", () => localStorage.setItem("askwise-name", $("name").value));
} catch {
  // Storage is off, so the name lasts until a reload.
}
