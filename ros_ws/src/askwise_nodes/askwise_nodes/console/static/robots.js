// Every robot's episode, its alarms, and the form that sends an instruction.

import { call } from "./api.js";
import { $, h, reconcile, robotTitle } from "./elements.js";

let goals = [];

function step({ action, asked, responder, overruled, set_size }) {
  const how = !asked ? "acted" : !action ? "asked" : `${overruled ? "overruled" : "confirmed"} by ${responder || "an operator"}`;
  return h("li", {}, action && `${action} `, h("small", {}, `${how}, set of ${set_size}`));
}

function episode({ instruction, steps, outcome, message, guarantee, audit }) {
  return h(
    "div",
    {},
    h("p", { dir: "auto" }, instruction),
    audit && h("p", { class: "quiet" }, "Picked for audit."),
    h("ol", { class: "steps" }, steps.map(step)),
    outcome && h("p", { class: "outcome" }, h("b", {}, "Ended: "), `${message || outcome}.`),
    h("details", {}, h("summary", {}, "What is guaranteed"), h("small", {}, guarantee)),
  );
}

function build({ name }) {
  const cancel = () => call("cancel", { robot: name, run_id: card.runId });
  const card = h(
    "article",
    { class: "card robot" },
    h("div", { class: "row" }, h("h3", {}, robotTitle(name)), h("span", { class: "badge" })),
    h("div", { class: "episode" }),
    h("div", { class: "caution" }),
    h("button", { class: "danger", click: cancel }, "Cancel the episode"),
  );
  return card;
}

export function showRobots(robots) {
  reconcile($("robots"), robots, (robot) => robot.name, build).forEach((card, position) => {
    const { state, run_id, drift, episode: latest } = robots[position];
    card.runId = run_id;
    Object.assign(card.querySelector(".badge"), { className: `badge ${state}`, textContent: state });
    card.querySelector("button").hidden = !run_id || state === "lost";
    reconcile(card.querySelector(".episode"), latest ? [latest] : [], JSON.stringify, episode);
    const cautions = drift?.message && !drift.alarm ? [drift.message] : [];
    reconcile(card.querySelector(".caution"), cautions, String, (text) => h("p", {}, h("small", {}, `Drift monitor. ${text}`)));
  });
  $("no-robots").hidden = robots.length > 0;
  reconcile($("robot"), robots.map((robot) => robot.name), String, (name) => h("option", { value: name }, robotTitle(name)));
  const alarms = robots
    .filter(({ drift }) => drift?.alarm)
    .map(({ name, drift }) => `${robotTitle(name)}: ${drift.message}${drift.ask_always ? " It now asks at every step." : ""}`);
  reconcile($("alarms"), alarms, String, (text) => h("p", {}, text));
}

function offer(position) {
  $("goals").selectedIndex = position;
  $("instruction").value = goals[position]?.instruction ?? "";
}

export async function loadGoals() {
  if (goals.length) return;
  goals = (await call("goals")) ?? [];
  $("goals").parentElement.hidden = !goals.length;
  $("goals").replaceChildren(...goals.map((goal) => h("option", {}, goal.episode || goal.instruction)));
  if (!$("instruction").value) offer(0);
}

$("goals").addEventListener("change", () => offer($("goals").selectedIndex));
$("send").addEventListener("submit", async (event) => {
  event.preventDefault();
  const instruction = $("instruction").value;
  const position = $("goals").selectedIndex;
  // A saved goal's names go with it only while its text is unchanged.
  const goal = goals[position]?.instruction === instruction ? goals[position] : { instruction };
  if (await call("send", { ...goal, robot: $("robot").value })) {
    offer((position + 1) % Math.max(goals.length, 1));
    document.activeElement.blur(); // so that the next key answers
  }
});
