// The trips that are under way or paused.

import { call, operator } from "./api.js";
import { act } from "./cards.js";
import { soFar } from "./choice.js";
import { confirmed } from "./confirm.js";
import { $, h, reconcile, redraw, robotTitle, sentence, setText } from "./elements.js";
import { drawMap } from "./map.js";
import { drawSurroundings } from "./panorama.js";

export const WATCHED = 3; // in a larger fleet, only what needs a person takes room

export async function askToPause(trip) {
  const question = "Pause the robot? It stands still until you resume, and the trip no longer counts as its own.";
  if (await confirmed(question, "Yes, pause it")) call("pause", { ...trip, operator: operator() });
}

export async function askToCancel(trip) {
  if (await confirmed("Cancel this trip? The robot stops where it is, and the trip counts as failed.", "Yes, cancel it")) call("cancel", trip);
}

function build({ name, run_id, paused }) {
  const trip = { robot: name, run_id };
  const text = h("textarea", { rows: 2, maxlength: 4000 });
  async function resume() {
    const instruction = text.value.trim();
    if (!(await confirmed(instruction ? `Resume, and follow “${instruction}”?` : "Resume the trip? The robot will move.", "Yes, resume"))) return;
    act(card, async () => {
      const signed = { ...trip, operator: operator() };
      if (!instruction || (await call("instruct", { ...signed, instruction }))) await call("resume", signed);
    });
  }
  const cancel = h("button", { class: "danger", click: () => askToCancel(trip) }, "Cancel the trip");
  const controls = paused
    ? [
        h("p", {}, "Nothing moves until you resume. You may drive it by other means meanwhile."),
        h("label", { class: "field" }, "A new instruction, from where it stands (optional)", text),
        h("div", { class: "row" }, h("button", { class: "primary resume", click: resume }, "Resume"), cancel),
      ]
    : h("div", { class: "row" }, h("button", { class: "take-over", click: () => askToPause(trip) }, "Pause and take over"), cancel);
  const card = h(
    "article",
    { class: paused ? "card trip" : "card watched" },
    h("div", { class: "heading" }, h("h3"), h("span", { class: "why" })),
    h("p", { class: "instruction", dir: "auto" }),
    h("div", { class: "around" }),
    h("div", { class: "beside" }, h("div", { class: "plan" }), h("div", {}, controls, h("div", { class: "so-far" }))),
  );
  return card;
}

export function showTrips(robots) {
  const shown = robots.filter(({ state }) => state === "paused" || (state === "running" && robots.length <= WATCHED));
  reconcile($("trips"), shown, ({ run_id, paused }) => `${run_id} ${Boolean(paused)}`, build).forEach((card, position) => {
    const { name, paused, scene, episode, run_id, can_pause } = shown[position];
    const current = episode?.run_id === run_id ? episode : { instruction: "", steps: [] };
    const destination = current.destination ? `It remembers the place: ${current.destination}` : "";
    setText(card.querySelector("h3"), `${robotTitle(name)} is ${paused ? "paused" : "on its way"}`);
    setText(card.querySelector(".why"), paused ? sentence(paused) : destination);
    setText(card.querySelector(".instruction"), current.instruction);
    redraw(card.querySelector(".so-far"), current.steps.filter(({ action }) => action), soFar);
    redraw(card.querySelector(".around"), scene && { panorama: scene.panorama, views: scene.views }, drawSurroundings);
    redraw(card.querySelector(".plan"), scene, drawMap);
    if (!paused) card.querySelector(".take-over").hidden = !can_pause;
  });
}
