// Every robot's card: its health, what can be done about that, its steering and its guarantee.

import { call, notify } from "./api.js";
import { confirmed } from "./confirm.js";
import { $, h, reconcile, redraw, robotTitle, setText } from "./elements.js";
import { steering } from "./steering.js";
import { askToCancel, askToPause, WATCHED } from "./trips.js";

const STATES = { idle: "Ready", running: "On a trip", waiting: "Needs you", paused: "Paused", lost: "Out of contact" };
const MARKS = { ok: "✓", unknown: "–", warn: "!", bad: "✕" };
const ACTIONS = {
  activate: ["Activate", "Activate the navigator? It then takes trips again."],
  forget_obstacles: ["Forget obstacles", "Forget all obstacles? The robot then takes the floor close around it to be clear. Look first."],
  turn_blind: ["Let it turn unseen", "Let the robot turn on the spot without seeing, for a minute? Make sure that nothing is close to it."],
};

function health(checks) {
  const line = ({ name, level, text }) => h("li", { class: level }, h("i", { "aria-hidden": "true" }, MARKS[level]), h("span", {}, h("b", {}, `${name}: `), text));
  return h("ul", {}, checks.map(line));
}

function actionButton(robot, action) {
  const [label, question] = ACTIONS[action];
  async function click() {
    const reply = (await confirmed(question, "Yes, do it")) && (await call("service", { robot, action }));
    if (reply?.done) notify(reply.done);
  }
  return h("button", { class: "small", click }, label);
}

function build({ name }) {
  const card = h(
    "article",
    { class: "card robot" },
    h("div", { class: "row" }, h("h3"), h("span", { class: "badge" })),
    h("p", { class: "errand quiet", dir: "auto" }),
    h("div", { class: "health" }),
    h("div", { class: "pills actions" }),
    h(
      "div",
      { class: "pills trip-actions" },
      h("button", { class: "small pause", click: () => askToPause(card.trip) }, "Pause"),
      h("button", { class: "small danger cancel", click: () => askToCancel(card.trip) }, "Cancel the trip"),
    ),
    h("div", { class: "steered" }),
    h("details", { class: "guarantee" }, h("summary"), h("small")),
    h("div", { class: "caution" }),
  );
  card.dataset.robot = name;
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
    const { name, state, run_id, drift, refusal, services, inactive, episode } = robot;
    const held = state === "idle" && refusal;
    const inContact = state !== "lost";
    // In a small fleet the trip has a card of its own, with these.
    const unwatched = state === "running" && robots.length > WATCHED;
    const actions = Object.keys(ACTIONS).filter((action) => inContact && (action === "activate" ? inactive : services.includes(action)));
    card.trip = { robot: name, run_id };
    setText(card.querySelector("h3"), robotTitle(name));
    Object.assign(card.querySelector(".badge"), { className: `badge ${held ? "urgent" : state}`, textContent: held ? "Cannot start" : STATES[state] });
    setText(card.querySelector(".errand"), (run_id && (unwatched || !inContact) && episode?.instruction) || "");
    card.querySelector(".trip-actions").hidden = !unwatched;
    card.querySelector(".pause").hidden = !robot.can_pause;
    redraw(card.querySelector(".health"), inContact && robot.health, health);
    reconcile(card.querySelector(".actions"), actions, String, (action) => actionButton(name, action));
    redraw(card.querySelector(".steered"), robot.steering, steering);
    showGuarantee(card.querySelector(".guarantee"), robot);
    redraw(card.querySelector(".caution"), !drift?.alarm && drift?.message, (text) => h("p", {}, h("small", {}, `Drift monitor. ${text}`)));
  });
}
