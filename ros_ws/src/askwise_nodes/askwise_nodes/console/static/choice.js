// The candidates of one step, with the map and the view that they stand in.

import { capital, h, kbd, picture } from "./elements.js";
import { drawMap } from "./map.js";
import { cutOut, drawSurroundings } from "./panorama.js";

function view(offer, panorama) {
  if (offer.remembered) return offer.picture && picture(offer.picture, { alt: "The view from that place" });
  const label = offer.path.length ? `The view ${offer.label}` : "The view where it stands";
  if (panorama && offer.path.length) return cutOut(panorama, offer, label);
  return offer.picture && picture(offer.picture, { alt: label });
}

// The element gains `showChoice`, which marks an `offer`, or a `pin` and its `way`.
function assemble(kind, scene, options, buttons) {
  // A remembered place may lie behind walls, so only the map shows it.
  const around = drawSurroundings(scene, { ...options, candidates: options.candidates.filter(({ remembered }) => !remembered) });
  const map = (scene?.floor || options.candidates.some(({ path }) => path.length)) && drawMap(scene, options);
  const enlarge = options.enlarge && h("button", { class: "small enlarge", click: options.enlarge }, h("span", {}, options.whole ? "Back to the view" : "Whole map"));
  const element = h("div", { class: `choice ${kind}` }, around, map && h("div", { class: "plan" }, map, enlarge), buttons);
  element.showChoice = ({ offer, pin, way }) => {
    for (const drawn of [around, map]) if (drawn) drawn.showPin(pin, way);
    for (const part of element.querySelectorAll("[data-index]")) {
      const picked = part.dataset.index === String(offer?.index);
      part.classList.toggle("picked", picked);
      if (part.matches("button")) part.ariaPressed = String(picked);
    }
  };
  return element;
}

// For a request: the likeliest answers with their pictures, then Stop and the rest. `options` also go to the map.
export function choice(offers, scene, options) {
  const button = (offer, kind, ...children) =>
    h("button", { class: `candidate ${kind}${offer.likely ? " marked" : ""}`, "data-index": offer.index, click: () => options.choose(offer) }, children);
  const likely = (offer) => offer.likely && h("em", {}, "Likely");
  const large = (offer) =>
    button(
      offer,
      "large",
      view(offer, scene?.panorama),
      h("span", { class: "words" }, kbd(offer.key), h("b", { dir: "auto" }, offer.label), h("small", {}, likely(offer), offer.caption)),
    );
  const small = (offer) => button(offer, offer.path.length ? "chip" : "plain", h("kbd", {}, offer.key), h("span", {}, offer.label));
  const stop = (offer) => button(offer, "stop", h("b", {}, "Stop here"), likely(offer));
  const keyed = offers.filter((offer) => !offer.stop);
  const buttons = [
    h("div", { class: "likely" }, keyed.filter((offer) => offer.large).map(large)),
    h("div", { class: "others" }, offers.filter((offer) => offer.stop).map(stop), keyed.filter((offer) => !offer.large).map(small)),
  ];
  return assemble(options.whole ? "asked whole" : "asked", scene, { ...options, candidates: keyed, marked: (offer) => offer.likely }, buttons);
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
