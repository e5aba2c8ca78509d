// "Did it arrive?", and how a trip ended. A trip's card and its entry in the history share these.

import { h, kbd, person } from "./elements.js";

const HOW = {
  stopped: "has stopped",
  step_limit: "ran out of steps",
  cancelled: "was cancelled",
  aborted: "was aborted",
  help_timeout: "gave up waiting for help",
  policy_failed: "could not decide",
  observation_failed: "could not see",
  motion_failed: "could not move",
  lost: "was lost in a restart",
  unfinished: "has not ended",
};

export const howItEnded = (outcome) => HOW[outcome] ?? "has ended";
export const finishedByItself = (outcome) => ["stopped", "world_ended"].includes(outcome);

// The element gains `show`, which takes the verdict in force.
export function question(judge, keys, ...more) {
  const yes = h("button", { class: "yes", click: () => judge(true) }, "Yes ", keys && kbd("y"));
  const no = h("button", { class: "no", click: () => judge(false) }, "No ", keys && kbd("n"));
  const element = h("div", { class: "question", role: "group", "aria-label": "Did it arrive?" }, h("b", {}, "Did it arrive?"), yes, no, more);
  element.show = (verdict) => {
    yes.ariaPressed = String(verdict?.arrived === true);
    no.ariaPressed = String(verdict?.arrived === false);
  };
  return element;
}

const word = ({ arrived }) => (arrived ? "Yes" : "No");

// `overruled` is another person's opposite verdict, which came before.
export function recorded(verdict, overruled) {
  if (!verdict) return "";
  if (!overruled) return `Recorded, from ${person(verdict.responder)}. You can still change it.`;
  return `Verdicts differ: ${person(overruled.responder)} said ${word(overruled)}, and then ${person(verdict.responder)} said ${word(verdict)}. The later one counts.`;
}

export const TAKEN_OVER = "It was taken over, so it counts as failed wherever it ended.";
