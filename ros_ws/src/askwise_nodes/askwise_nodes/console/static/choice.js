// The candidates of one step, with the map and the view that they stand in.

import { h, kbd, picture } from "./elements.js";
import { drawMap } from "./map.js";
import { cutOut, drawSurroundings } from "./panorama.js";

function view(candidate, panorama) {
  const label = candidate.path.length ? `The view ${candidate.label}` : "The view where it stands";
  if (panorama) return cutOut(panorama, candidate.turn, candidate.path.length ? 1.9 : 2.4, label);
  return candidate.picture && picture(candidate.picture, { alt: label });
}

// `detail` gives a candidate's small print, and `between` goes under the map. The element gains `showPin`.
export function choice(candidates, scene, { marked, choose, point, between, detail = () => [], toggles = false }) {
  const buttons = candidates.map((candidate, position) =>
    h(
      "button",
      {
        class: marked(candidate) ? "candidate marked" : "candidate",
        "data-index": candidate.index,
        "aria-pressed": toggles && String(marked(candidate)),
        click: () => choose(candidate),
      },
      view(candidate, scene?.panorama),
      kbd(String(position + 1)),
      h("b", {}, candidate.label),
      h("small", {}, detail(candidate), candidate.caption),
    ),
  );
  const options = { candidates, marked, choose, point };
  const around = drawSurroundings(scene, options);
  const map = (scene?.floor || candidates.some(({ path }) => path.length)) && drawMap(scene, options);
  const element = h("div", { class: "choice" }, around, between, map, h("div", { class: "candidates" }, buttons));
  element.showPin = (at, way) => [around, map].forEach((drawn) => drawn && drawn.showPin(at, way));
  return element;
}

export function soFar(steps) {
  const words = ({ action, caption }) => h("span", {}, action, caption && h("i", {}, ` (${caption.split(",")[0]})`));
  const listed = steps.flatMap((step, position) => [position > 0 && " → ", words(step)]);
  return h("p", { class: "quiet" }, "So far: ", steps.length ? listed : "it has not moved", ".");
}
