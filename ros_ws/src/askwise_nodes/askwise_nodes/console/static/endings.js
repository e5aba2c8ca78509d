// The trips that have ended: how, whether they arrived, and in simulation then the truth.

import { call, operator } from "./api.js";
import { act } from "./cards.js";
import { $, counted, h, kbd, person, reconcile, redraw, robotTitle, sentence, setText } from "./elements.js";
import { drawMap } from "./map.js";
import { drawSurroundings } from "./panorama.js";
import { hasNextGoal, sendNextGoal } from "./sending.js";

const HOW = {
  stopped: "stopped",
  step_limit: "ran out of steps",
  cancelled: "was cancelled",
  aborted: "was aborted",
  help_timeout: "gave up waiting for help",
  policy_failed: "could not decide",
  observation_failed: "could not see",
  motion_failed: "could not move",
};
const dismissed = new Set();

function truthOf([{ arrived, distance }, verdict]) {
  const where = arrived ? (distance < 0.05 ? "it is at the goal" : `it arrived, ${distance.toFixed(1)} m from the goal`) : `it did not arrive, and is ${distance.toFixed(1)} m from the goal`;
  const agreed = verdict?.arrived === arrived ? "You judged it rightly. " : "";
  return h("p", { class: arrived ? "truth" : "truth missed" }, h("b", {}, `The simulator's truth: ${where}. `), agreed, "The green line is the route that was meant, and the star is its goal.");
}

function build({ robot, run_id, instruction, outcome, message, large }) {
  const judge = (arrived) => act(card, () => call("verdict", { robot, run_id, arrived, operator: operator() }));
  const question = h(
    "div",
    { class: "question", role: "group", "aria-label": "Did it arrive?" },
    h("b", {}, "Did it arrive?"),
    h("button", { class: "yes", click: () => judge(true) }, "Yes ", large && kbd("y")),
    h("button", { class: "no", click: () => judge(false) }, "No ", large && kbd("n")),
    !large && h("button", { class: "small", click: () => (dismissed.add(run_id), card.remove()) }, "I cannot tell"),
  );
  const [around, plan] = [h("div", { class: "around" }), h("div", { class: "plan" })];
  const side = [
    question,
    h("p", { class: "judged quiet", role: "status" }),
    h("div", { class: "revealed", role: "status" }),
    large && h("button", { class: "primary next", click: () => act(card, () => sendNextGoal(robot)) }, "Start the next trip ", kbd("↵")),
  ];
  const card = h(
    "article",
    { class: large ? "card ending" : "card ending earlier" },
    h("div", { class: "row" }, h("h3", {}, `${large ? robotTitle(robot) : `An earlier trip of ${robotTitle(robot)}`} ${HOW[outcome] ?? "ended"}`), h("span", { class: "why" })),
    h("p", { class: "instruction", dir: "auto" }, instruction),
    outcome !== "stopped" && message && h("p", { class: "quiet" }, sentence(message)),
    large ? [around, h("div", { class: "beside" }, plan, h("div", {}, side))] : [side, h("details", {}, h("summary", {}, "Where it ended"), around, plan)],
  );
  if (large)
    card.press = (key) => {
      const button = card.querySelector({ y: ".yes", n: ".no", Enter: ".next:not([hidden])" }[key] ?? "none");
      button?.click();
      return Boolean(button);
    };
  return card;
}

// `roomy` says that there are few enough robots to show each one's latest trip in full.
export function showEndings(endings, roomy) {
  const shown = endings.map((one) => ({ ...one, large: one.latest && roomy })).filter((one) => one.large || !(one.verdict || dismissed.has(one.run_id)));
  reconcile($("endings"), shown, ({ run_id, large }) => `${run_id} ${large}`, build).forEach((card, position) => {
    const { executed, asks, taken_over, wanted, verdict, truth, scene, large } = shown[position];
    setText(card.querySelector(".why"), [(executed || asks !== null) && counted(executed, "step"), asks !== null && counted(asks, "ask"), taken_over && "taken over"].filter(Boolean).join(", "));
    card.querySelector(".yes").ariaPressed = String(verdict?.arrived === true);
    card.querySelector(".no").ariaPressed = String(verdict?.arrived === false);
    const notes = [
      verdict && `Recorded, from ${person(verdict.responder)}.`,
      !verdict && wanted && "Until someone answers, steering counts this trip as failed.",
      taken_over && "It was taken over, so it does not count as the robot's own arrival.",
    ];
    setText(card.querySelector(".judged"), notes.filter(Boolean).join(" "));
    redraw(card.querySelector(".revealed"), truth && [truth, verdict], truthOf);
    if (large) card.querySelector(".next").hidden = !(verdict && hasNextGoal());
    else card.querySelector("details").hidden = !scene;
    redraw(card.querySelector(".around"), scene && { panorama: scene.panorama, views: scene.views }, drawSurroundings);
    redraw(card.querySelector(".plan"), scene && [scene, truth?.route], ([seen, route]) => drawMap(seen, { route }));
  });
}
