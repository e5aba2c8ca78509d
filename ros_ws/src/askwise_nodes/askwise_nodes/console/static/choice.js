// The candidates of one step, with the map and the view that they stand in.

import { capital, h, kbd, picture } from "./elements.js";
import { drawMap } from "./map.js";
import { cutOut, drawSurroundings } from "./panorama.js";

const PICTURED = 3; // of a request's ways. The others are small buttons

function view(candidate, panorama) {
  const label = candidate.path.length ? `The view ${candidate.label}` : "The view where it stands";
  if (panorama) return cutOut(panorama, candidate, label);
  return candidate.picture && picture(candidate.picture, { alt: label });
}

// The element gains `showChoice`, which marks a `candidate`, or a `pin` and its `way`.
function assemble(kind, scene, options, buttons) {
  const around = drawSurroundings(scene, options);
  const map = (scene?.floor || options.candidates.some(({ path }) => path.length)) && drawMap(scene, options);
  const element = h("div", { class: `choice ${kind}` }, around, map && h("div", { class: "plan" }, map), buttons);
  element.showChoice = ({ candidate, pin, way }) => {
    for (const drawn of [around, map]) if (drawn) drawn.showPin(pin, way);
    for (const part of element.querySelectorAll("[data-index]")) {
      const picked = Number(part.dataset.index) === candidate?.index;
      part.classList.toggle("picked", picked);
      if (part.matches("button")) part.ariaPressed = String(picked);
    }
  };
  return element;
}

// For a request: the likeliest ways with their pictures, then Stop and the rest. `options` also go to the map.
export function choice(all, scene, options) {
  const candidates = all.filter(({ stop }) => !stop).map((candidate, position) => ({ ...candidate, key: String(position + 1) }));
  const button = (candidate, kind, ...children) =>
    h(
      "button",
      { class: `candidate ${kind}${candidate.likely ? " marked" : ""}`, "data-index": candidate.index, click: () => options.choose(candidate) },
      children,
    );
  const large = (candidate) =>
    button(
      candidate,
      "large",
      view(candidate, scene?.panorama),
      h("span", { class: "words" }, kbd(candidate.key), h("b", {}, candidate.label), h("small", {}, candidate.likely && h("em", {}, "Likely"), candidate.caption)),
    );
  const small = (candidate) => button(candidate, "chip", h("kbd", {}, candidate.key), h("span", {}, candidate.label));
  const stops = all.filter(({ stop }) => stop).map((candidate) => button(candidate, "stop", h("b", {}, "Stop here"), candidate.likely && h("em", {}, "Likely")));
  const buttons = [
    h("div", { class: "likely" }, candidates.slice(0, PICTURED).map(large)),
    h("div", { class: "others" }, stops, candidates.slice(PICTURED).map(small)),
  ];
  return assemble("asked", scene, { ...options, candidates, marked: ({ likely }) => likely }, buttons);
}

// For an audit: all alike and in their own order, so that nothing sways the labeller.
export function toggles(all, { marked, choose }) {
  const candidates = all.map((candidate, position) => ({ ...candidate, key: String(position + 1) }));
  const button = (candidate) =>
    h(
      "button",
      { class: `candidate large${marked(candidate) ? " marked" : ""}`, "data-index": candidate.index, "aria-pressed": String(marked(candidate)), click: () => choose(candidate) },
      view(candidate),
      h("span", { class: "words" }, kbd(candidate.key), h("b", {}, capital(candidate.label)), h("small", {}, candidate.caption)),
    );
  return assemble("audited", null, { candidates, marked, choose }, h("div", { class: "tiles" }, candidates.map(button)));
}

export function soFar(steps) {
  const words = ({ action, caption }) => h("span", {}, action, caption && h("i", {}, ` (${caption.split(",")[0]})`));
  const listed = steps.flatMap((step, position) => [position > 0 && " → ", words(step)]);
  return h("p", { class: "quiet" }, "So far: ", steps.length ? listed : "it has not moved", ".");
}
