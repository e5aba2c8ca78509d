// The waiting robots.

import { call, operator } from "./api.js";
import { $, choice, h, reconcile, robotTitle, setText, soFar } from "./elements.js";
import { reasons, showReasons } from "./reasons.js";

const SETTLE = 500; // a click or key that comes sooner after a card appears or moves was meant for another
let online = false;

function enable(card) {
  card.ready = online && !card.busy && performance.now() >= card.settled;
  for (const button of card.querySelectorAll("button")) button.disabled = !card.ready;
}

async function answer(card, { robot, id }, action) {
  if (!card.ready) return;
  card.busy = true;
  enable(card);
  card.busy = Boolean(await call("answer", { robot, request_id: id, action, operator: operator() }));
  enable(card);
}

function build(request) {
  const card = h(
    "article",
    { class: "card request" },
    h("div", { class: "row" }, h("h3", {}, `${robotTitle(request.robot)}, step ${request.step + 1}`), h("span", { role: "timer" })),
    h("p", { class: "instruction", dir: "auto" }, request.instruction),
    h("div", { class: "so-far" }),
    h("p", { class: "quiet" }, `Why it asks: ${request.reason}.`),
    choice(request.candidates, {
      marked: (candidate) => candidate.in_set,
      choose: (candidate) => answer(card, request, candidate.index),
      detail: ({ in_set, probability, caption }) => [
        in_set && h("em", {}, "In the set · "),
        `${Math.round(100 * probability)}%${caption ? " · " : ""}`,
      ],
    }),
    h("button", { class: "danger abort", click: () => answer(card, request, null) }, h("kbd", {}, "x"), " Abort the episode"),
    reasons(),
  );
  return card;
}

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export function showRequests(requests) {
  online = true;
  reconcile($("requests"), requests, (request) => request.id, build).forEach((card, position) => {
    const { left, waited, so_far } = requests[position];
    if (card.position !== position) {
      Object.assign(card, { position, settled: performance.now() + SETTLE });
      setTimeout(() => enable(card), SETTLE + 20);
    }
    reconcile(card.querySelector(".so-far"), [so_far], JSON.stringify, soFar);
    showReasons(card.querySelector(".reasons"), requests[position]);
    enable(card);
    const timer = card.querySelector("[role=timer]");
    timer.className = left !== null && left < 20 ? "badge urgent" : "badge";
    setText(timer, left === null ? `waiting ${clock(Math.max(waited, 0))}` : `${clock(left)} left`);
  });
  $("nobody").hidden = requests.length > 0;
  setText($("waiting-title"), `Waiting for you (${requests.length})`);
  document.title = `${requests.length ? `(${requests.length}) ` : ""}Askwise console`;
}

export function freezeRequests() {
  online = false;
  [...$("requests").children].forEach(enable);
}

// A key goes to the card that has the focus, or else to the oldest.
export function pressOnRequest(key, target) {
  const card = target.closest(".request") ?? $("requests").firstElementChild;
  const button = key === "x" ? card?.querySelector(".abort") : card?.querySelectorAll(".candidate")[key - 1];
  button?.click();
}
