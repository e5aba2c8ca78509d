// The trips that are under way or paused.

import { call, operator } from "./api.js";
import { act, unsettle } from "./cards.js";
import { soFar } from "./choice.js";
import { $, h, reconcile, redraw, robotTitle, sentence, setText } from "./elements.js";
import { drawMap } from "./map.js";
import { drawSurroundings } from "./panorama.js";

export const WATCHED = 3; // in a larger fleet, only what needs a person takes room

function build({ name, run_id, paused }) {
  const trip = { robot: name, run_id };
  const text = h("textarea", { rows: 2, maxlength: 4000, required: true });
  async function instruct(event) {
    event.preventDefault();
    if (await call("instruct", { ...trip, instruction: text.value, operator: operator() })) text.value = "";
    unsettle(card);
  }
  const controls = paused
    ? [
        h("p", {}, "Nothing moves until you resume. You may drive it by other means meanwhile. It then looks again, and goes on."),
        h("form", { submit: instruct }, h("label", {}, "A new instruction, from where it stands", text), h("button", {}, "Change the instruction")),
        h("p", {}, h("button", { class: "primary resume", click: () => act(card, () => call("resume", trip)) }, "Resume")),
      ]
    : h("p", {}, h("button", { class: "take-over", click: () => call("pause", trip) }, "Pause and take over"));
  const card = h(
    "article",
    { class: paused ? "card trip" : "card watched" },
    h("div", { class: "row" }, h("h3", {}, `${robotTitle(name)} is ${paused ? "paused" : "on its way"}`), h("span", { class: "why" })),
    h("p", { class: "instruction", dir: "auto" }),
    h("div", { class: "so-far" }),
    h("div", { class: "around" }),
    h("div", { class: "beside" }, h("div", { class: "plan" }), h("div", {}, controls)),
  );
  return card;
}

export function showTrips(robots) {
  const shown = robots.filter(({ state }) => state === "paused" || (state === "running" && robots.length <= WATCHED));
  reconcile($("trips"), shown, ({ run_id, paused }) => `${run_id} ${Boolean(paused)}`, build).forEach((card, position) => {
    const { paused, scene, episode, run_id, can_pause } = shown[position];
    const current = episode?.run_id === run_id ? episode : { instruction: "", steps: [] };
    setText(card.querySelector(".why"), paused ? sentence(paused) : "");
    setText(card.querySelector(".instruction"), current.instruction);
    redraw(card.querySelector(".so-far"), current.steps.filter(({ action }) => action), soFar);
    redraw(card.querySelector(".around"), scene && { panorama: scene.panorama, views: scene.views }, drawSurroundings);
    redraw(card.querySelector(".plan"), scene, drawMap);
    if (!paused) card.querySelector(".take-over").hidden = !can_pause;
  });
}
