// The trips that have ended: how, whether they arrived, and in simulation then the truth.

import { call, notify, operator, post } from "./api.js";
import { act } from "./cards.js";
import { $, counted, h, keep, recall, reconcile, redraw, robotTitle, sentence, setText, when } from "./elements.js";
import { drawMap } from "./map.js";
import { drawSurroundings } from "./panorama.js";
import { howItEnded, question, recorded, TAKEN_OVER } from "./verdicts.js";

const DISMISSED_KEPT = 200;
let dismissed = recall("dismissed", []);
const journalled = new Map(); // by run_id: what the journal says of it; null if it says nothing, or not yet
const askedHere = new Set(); // a card that this page has shown stays once it is judged, so that a slip can be corrected
const disputesTold = new Set();

function truthOf([{ arrived, distance }, verdict]) {
  const where = arrived ? (distance < 0.05 ? "it is at the goal" : `it arrived, ${distance.toFixed(1)} m from the goal`) : `it did not arrive, and is ${distance.toFixed(1)} m from the goal`;
  const agreed = verdict?.arrived === arrived ? "The verdict is right. " : "";
  return h("p", { class: arrived ? "truth" : "truth missed" }, h("b", {}, `The simulator's truth: ${where}. `), agreed, "The green line is the route that was meant, and the star is its goal.");
}

function build({ robot, run_id, outcome, message, finished, large }) {
  const judge = (arrived) => act(card, () => call("verdict", { robot, run_id, arrived, operator: operator() }));
  function dismiss() {
    dismissed = [...dismissed, run_id].slice(-DISMISSED_KEPT);
    keep("dismissed", dismissed);
    card.remove();
  }
  const asked = question(judge, large, !large && h("button", { class: "small dismiss", click: dismiss }, "I cannot tell"));
  const side = h(
    "div",
    {},
    finished ? asked : h("p", { class: "outcome" }, outcome !== "aborted" && `${sentence(message || outcome)} `, "It counts as a failed trip."),
    h("p", { class: "judged", role: "status" }),
    h("div", { class: "revealed", role: "status" }),
  );
  const card = h(
    "article",
    { class: large ? "card ending" : "card ending earlier" },
    h("div", { class: "heading" }, h("h3"), h("span", { class: "why" })),
    h("p", { class: "instruction", dir: "auto" }),
    h("div", { class: "around" }),
    h("div", { class: "beside" }, h("div", { class: "plan" }), side),
  );
  card.question = asked;
  if (large && finished)
    card.press = (key) => {
      const button = card.querySelector({ y: ".yes", n: ".no" }[key] ?? "none");
      button?.click();
      return Boolean(button);
    };
  return card;
}

// What the console has not seen for itself, as after its restart, comes from the journal.
function completed(ending, hasHistory) {
  const { run_id, large, scene } = ending;
  if (hasHistory && !(large && scene) && !journalled.has(run_id)) {
    journalled.set(run_id, null);
    post(`trips/${encodeURIComponent(run_id)}`).then((trip) => {
      if (trip.scene?.floor || trip.scene?.panorama || (trip.run_id && !ending.fresh)) journalled.set(run_id, trip);
      else setTimeout(() => journalled.delete(run_id), 10000); // the recorder may not have written it yet
    });
  }
  const trip = journalled.get(run_id);
  return {
    ...ending,
    instruction: ending.instruction ?? trip?.instruction ?? "A trip of which no recorder has kept anything.",
    executed: ending.executed ?? trip?.steps,
    asks: ending.asks ?? trip?.asks,
    scene: scene ?? trip?.scene,
    started: trip?.started,
  };
}

function title({ robot, outcome, large }) {
  if (!large) return `${robotTitle(robot)}, earlier`;
  return `${robotTitle(robot)}${["cancelled", "aborted"].includes(outcome) ? "'s trip" : ""} ${howItEnded(outcome)}`;
}

function update(card, ending) {
  const { instruction, started, executed, asks, taken_over, finished, wanted, asks_verdict, verdict, overruled, truth, scene } = ending;
  const facts = [started && when(started), executed != null && counted(executed, "step"), asks != null && counted(asks, "ask")];
  const notes = [
    recorded(verdict, overruled),
    !verdict && wanted && "Until someone answers, it counts as failed, and the robot asks more.",
    !verdict && finished && !taken_over && !asks_verdict && "No answer is needed this time.",
    finished && taken_over && TAKEN_OVER,
  ];
  setText(card.querySelector("h3"), title(ending));
  setText(card.querySelector(".instruction"), instruction);
  setText(card.querySelector(".why"), facts.filter(Boolean).join(" · "));
  setText(card.querySelector(".judged"), notes.filter(Boolean).join(" "));
  card.querySelector(".judged").classList.toggle("danger", Boolean(overruled));
  card.question.show(verdict);
  redraw(card.querySelector(".revealed"), truth && [truth, verdict], truthOf);
  redraw(card.querySelector(".around"), scene && { panorama: scene.panorama, views: scene.views }, drawSurroundings);
  redraw(card.querySelector(".plan"), scene && [scene, truth?.route], ([seen, route]) => drawMap(seen, { route, whole: true }));
}

function tellOfDisputes(endings) {
  for (const { run_id, verdict, overruled } of endings) {
    const text = overruled && recorded(verdict, overruled);
    if (!text || disputesTold.has(run_id + text) || ![verdict.responder, overruled.responder].includes(operator())) continue;
    disputesTold.add(run_id + text);
    notify(text);
  }
}

// `roomy` says that there are few enough robots to show each one's latest trip in full.
export function showEndings(endings, roomy, hasHistory) {
  tellOfDisputes(endings);
  const sized = endings.map((one) => ({ ...one, large: one.latest && roomy }));
  const open = (one) => one.asks_verdict && !one.verdict;
  const earlier = sized.filter((one) => !one.large && !dismissed.includes(one.run_id) && (open(one) || one.overruled || (one.verdict && askedHere.has(one.run_id))));
  for (const one of earlier) askedHere.add(one.run_id);
  const order = [...askedHere];
  earlier.sort((a, b) => order.indexOf(a.run_id) - order.indexOf(b.run_id)); // so that a judged card does not jump
  for (const [parent, shown] of [[$("endings"), sized.filter(({ large }) => large)], [$("earlier"), earlier]]) {
    reconcile(parent, shown, ({ run_id }) => run_id, build).forEach((card, position) => update(card, completed(shown[position], hasHistory)));
  }
  const waiting = earlier.filter(open).length;
  $("open-verdicts").hidden = !earlier.length;
  setText($("open-verdicts").firstChild, waiting ? `Did they arrive? ${counted(waiting, "earlier trip")} to judge` : "Earlier trips");
}
