// The waiting robots.

import { call, operator } from "./api.js";
import { act, unsettle } from "./cards.js";
import { choice, soFar } from "./choice.js";
import { $, h, kbd, percent, reconcile, redraw, robotTitle, sentence, setText } from "./elements.js";
import { pointer } from "./pointing.js";
import { reasons, showReasons } from "./reasons.js";

function build({ robot, id, run_id, step, instruction, reason }) {
  const send = (path, answer) => act(card, () => call(path, { robot, request_id: id, ...answer, operator: operator() }), true);
  const card = h(
    "article",
    { class: "card request" },
    h("div", { class: "row" }, h("h3", {}, `${robotTitle(robot)}, step ${step + 1}`), h("span", { class: "why" }), h("span", { role: "timer" })),
    h("p", { class: "instruction", dir: "auto" }, instruction),
    h("div", { class: "so-far" }),
    h("div", { class: "options" }),
    h(
      "div",
      { class: "row actions" },
      h("button", { class: "take-over", click: () => act(card, () => call("pause", { robot, run_id }), true) }, "Pause and take over"),
      h("button", { class: "danger abort", click: () => card.answer(null) }, kbd("x"), " Abort the trip"),
    ),
    h("details", { class: "technical" }, h("summary", {}, "Why it asks, in its own terms"), h("p", {}, sentence(`The reason: ${reason}`)), reasons()),
  );
  card.answer = (action) => send("answer", { action });
  card.pointer = pointer(() => card.request, (at, way) => card.querySelector(".choice").showPin(at, way), (place) => send("point", place));
  card.press = (key) => {
    if (card.request.reach !== 0 && card.pointer.press(key)) return true;
    const button = key === "x" ? card.querySelector(".abort") : /^[1-9]$/.test(key) && card.querySelectorAll(".candidate")[key - 1];
    if (button) button.click();
    return Boolean(button);
  };
  return card;
}

function options(card, [candidates, scene, pointing]) {
  unsettle(card); // pictures that come late move the buttons
  return choice(candidates, scene, {
    marked: (candidate) => candidate.in_set,
    choose: (candidate) => card.answer(candidate.index),
    point: pointing && ((place) => card.ready && card.pointer.point(place)),
    between: pointing && card.pointer.bar,
    detail: ({ in_set, probability, caption }) => [in_set && h("em", {}, "Could be right · "), `${probability < 0.005 ? "under 1%" : percent(probability)}${caption ? " · " : ""}`],
  });
}

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export function showRequests(requests, robots) {
  reconcile($("requests"), requests, (request) => request.id, build).forEach((card, position) => {
    const { robot, left, waited, steps, candidates, scene, reach, why, blocked } = (card.request = requests[position]);
    redraw(card.querySelector(".so-far"), steps, soFar);
    redraw(card.querySelector(".options"), [candidates, scene, reach !== 0], (shown) => options(card, shown));
    card.pointer.redraw();
    setText(card.querySelector(".why"), why);
    card.querySelector(".why").classList.toggle("danger", blocked);
    card.querySelector(".take-over").hidden = !robots.find(({ name }) => name === robot).can_pause;
    showReasons(card.querySelector(".reasons"), card.request);
    const timer = card.querySelector("[role=timer]");
    timer.className = left !== null && left < 20 ? "badge urgent" : "badge";
    setText(timer, left === null ? `waiting ${clock(Math.max(waited, 0))}` : `${clock(left)} left`);
  });
  setText($("waiting-title"), `Waiting for you (${requests.length})`);
}
