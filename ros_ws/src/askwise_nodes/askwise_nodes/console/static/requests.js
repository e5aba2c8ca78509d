// The waiting robots. Each question fills one screen, and what is for experts lies folded beneath it.

import { answering } from "./answering.js";
import { call, operator } from "./api.js";
import { act, unsettle } from "./cards.js";
import { choice, soFar } from "./choice.js";
import { confirmed } from "./confirm.js";
import { $, h, percent, reconcile, redraw, robotTitle, sentence, setText } from "./elements.js";
import { offersOf } from "./offers.js";
import { reasons, showReasons } from "./reasons.js";
import { askToPause } from "./trips.js";

const UNDER_THE_MAP = 65; // pixels of legend and buttons

function build({ robot, id, run_id, instruction, reason }) {
  const abort = async () => (await confirmed("Abort this trip? The robot stays where it is, and the trip counts as failed.", "Yes, abort it")) && card.send("answer", { action: null });
  const screen = h(
    "div",
    { class: "screen" },
    h("div", { class: "heading" }, h("h3"), h("span", { class: "why" }), h("span", { role: "timer" })),
    h("p", { class: "instruction", dir: "auto", tabindex: 0 }, instruction),
    h("div", { class: "options" }),
  );
  const card = h(
    "article",
    { class: "card request" },
    screen,
    h(
      "details",
      { class: "technical" },
      h("summary", {}, "Its steps so far, and why it asks"),
      h("div", { class: "so-far" }),
      h("p", {}, sentence(`In its own terms: ${reason}`)),
      h("div", { class: "chances" }),
      reasons(),
    ),
  );
  card.send = (path, answer) => act(card, () => call(path, { robot, request_id: id, ...answer, operator: operator() }), true);
  card.answering = answering(card, (chosen) => card.querySelector(".choice")?.showChoice(chosen), card.send);
  screen.append(
    card.answering.bar,
    h(
      "div",
      { class: "actions" },
      h("button", { class: "small take-over", click: () => askToPause({ robot, run_id }) }, "Pause and take over"),
      h("button", { class: "small danger abort", click: abort }, "Abort the trip"),
    ),
  );
  card.press = (key) => {
    if (key !== "x") return card.ready && card.answering.press(key);
    card.querySelector(".abort").click();
    return true;
  };
  return card;
}

function showOptions(card) {
  const { scene, reach, patch } = card.request;
  function enlarge() {
    card.whole = !card.whole;
    showOptions(card);
  }
  const room = card.querySelector(".options");
  redraw(room, [card.offers, scene, reach, patch, card.whole], () => {
    unsettle(card); // pictures that come late move the buttons
    return choice(card.offers, scene, {
      choose: (offer) => card.ready && card.answering.select({ offer }),
      point: reach !== 0 && ((place) => card.ready && card.answering.point(place)),
      patch,
      whole: card.whole,
      shape: card.whole && room.clientWidth ? room.clientWidth / Math.max(room.clientHeight - UNDER_THE_MAP, 100) : 1,
      enlarge,
    });
  });
  card.answering.show();
}

function chances(candidates) {
  const write = ({ label, probability, in_set }) => `${label} ${probability < 0.005 ? "under 1%" : percent(probability)}${in_set ? "*" : ""}`;
  return h("p", { class: "quiet" }, `The policy's chances: ${candidates.map(write).join(", ")}. A star marks its prediction set: the ways that it cannot rule out.`);
}

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

// The first card ends where the window does, whatever banners stand above it.
export function fitRequests() {
  const above = $("requests").getBoundingClientRect().top + scrollY;
  if (!$("now").hidden) $("requests").style.setProperty("--above", `${Math.round(above)}px`);
}

export function showRequests(requests, robots) {
  reconcile($("requests"), requests, (request) => request.id, build).forEach((card, position) => {
    const { robot, left, waited, steps, candidates, why, blocked } = (card.request = requests[position]);
    card.offers = offersOf(card.request);
    redraw(card.querySelector(".so-far"), steps, soFar);
    redraw(card.querySelector(".chances"), candidates, chances);
    showOptions(card);
    setText(card.querySelector("h3"), `${robotTitle(robot)} needs you`);
    setText(card.querySelector(".why"), why);
    card.querySelector(".why").classList.toggle("danger", blocked);
    card.classList.toggle("particular", card.request.places.length > 0 || card.request.patch.length > 0);
    card.querySelector(".take-over").hidden = !robots.find(({ name }) => name === robot).can_pause;
    showReasons(card.querySelector(".reasons"), card.request);
    const timer = card.querySelector("[role=timer]");
    timer.className = left !== null && left < 20 ? "badge urgent" : "badge";
    setText(timer, left === null ? clock(Math.max(waited, 0)) : `${clock(left)} left`);
  });
}
