// Every robot's trip, its guarantee and its alarms.

import { call } from "./api.js";
import { $, h, person, reconcile, redraw, robotTitle, setText } from "./elements.js";
import { steering } from "./steering.js";

const [READ, UNARMED] = [400, 5000]; // a second click confirms between these times, so a double click does not

function step({ action, asked, source, responder }) {
  const how = source === "guidance" ? "as pointed" : asked ? `chosen by ${person(responder)}` : "by itself";
  return h("li", {}, `${action} `, h("small", {}, how));
}

function episode({ instruction, steps, outcome, message, audit }) {
  return h(
    "div",
    {},
    h("p", { dir: "auto" }, instruction),
    audit && h("p", { class: "quiet" }, "Picked for audit."),
    h("ol", { class: "steps" }, steps.map(step)),
    outcome && h("p", { class: "outcome" }, h("b", {}, "Ended: "), `${message || outcome}.`),
  );
}

function cancelButton(card) {
  const button = h("button", { class: "danger cancel" }, "Cancel the trip");
  let armed, timer;
  function arm(state) {
    armed = state;
    clearTimeout(timer);
    setText(button, state ? "Yes, cancel it" : "Cancel the trip");
    if (state) timer = setTimeout(arm, UNARMED);
  }
  button.addEventListener("click", () => {
    if (!armed) return arm({ trip: card.trip, at: performance.now() });
    if (performance.now() - armed.at < READ) return;
    call("cancel", armed.trip);
    arm();
  });
  return button;
}

function build({ name }) {
  const card = h(
    "article",
    { class: "card robot" },
    h("div", { class: "row" }, h("h3", {}, robotTitle(name)), h("span", { class: "badge" })),
    h("div", { class: "episode" }),
    h("div", { class: "steered" }),
    h("details", { class: "guarantee" }, h("summary"), h("small")),
    h("div", { class: "caution" }),
  );
  const pause = h("button", { class: "pause", click: () => call("pause", card.trip) }, "Pause");
  card.append(h("div", { class: "row" }, pause, cancelButton(card)));
  return card;
}

function showGuarantee(details, { guarantee, episode: latest }) {
  const statement = guarantee?.statement ?? latest?.guarantee;
  const heading = guarantee?.withdrawn ? (guarantee.kind === "none" ? "The guarantee is withdrawn" : "The guarantee is weakened") : "What is guaranteed";
  details.hidden = !statement;
  details.firstChild.classList.toggle("danger", Boolean(guarantee?.withdrawn));
  setText(details.firstChild, heading);
  setText(details.lastChild, [statement, ...(guarantee?.reasons ?? []).filter((reason) => !statement.includes(reason))].join("\n"));
}

export function showRobots(robots) {
  reconcile($("robots"), robots, (robot) => robot.name, build).forEach((card, position) => {
    const robot = robots[position];
    const { name, state, run_id, drift } = robot;
    card.trip = { robot: name, run_id };
    Object.assign(card.querySelector(".badge"), { className: `badge ${state}`, textContent: state });
    card.querySelector(".cancel").hidden = !run_id || state === "lost";
    card.querySelector(".pause").hidden = !robot.can_pause || state === "lost" || state === "paused";
    redraw(card.querySelector(".episode"), robot.episode, episode);
    redraw(card.querySelector(".steered"), robot.steering, steering);
    showGuarantee(card.querySelector(".guarantee"), robot);
    redraw(card.querySelector(".caution"), !drift?.alarm && drift?.message, (text) => h("p", {}, h("small", {}, `Drift monitor. ${text}`)));
  });
  $("no-robots").hidden = robots.length > 0;
  reconcile($("robot"), robots.map((robot) => robot.name), String, (name) => h("option", { value: name }, robotTitle(name)));
  const alarms = robots
    .filter(({ drift }) => drift?.alarm)
    .map(({ name, drift }) => `${robotTitle(name)}: ${drift.message}${drift.ask_always ? " It now asks at every step." : ""}`);
  reconcile($("alarms"), alarms, String, (text) => h("p", {}, text));
}
