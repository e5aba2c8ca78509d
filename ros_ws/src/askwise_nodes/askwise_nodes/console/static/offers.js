// The answers that a request offers: ways to go, remembered places, or a word on a patch of floor.
// Each has an `index` that is its own, a `label`, a `path` to draw, and what the bar then says and sends.

import { sentence } from "./elements.js";
import { relative } from "./map.js";

const PICTURED = 3; // of a request's ways. The others are small buttons

function way(candidate, large) {
  const { index, label, caption, stop } = candidate;
  const words = stop ? "The trip ends here." : sentence([label, caption].filter(Boolean).join(": "));
  return { ...candidate, large, words, verb: stop ? "End the trip here" : "Go there", route: "answer", fields: { action: index } };
}

function remembered({ places, scene }) {
  const place = ({ id, label, orders, picture, at }, position) => ({
    index: `place-${id}`,
    label,
    caption: orders.filter((order) => order !== label).join(" · "),
    picture,
    path: [relative(scene.pose, at)],
    remembered: true,
    large: true,
    likely: position === 0 && places.length > 1,
    words: `It goes to place ${position + 1}, and stops there.`,
    verb: "Go there",
    route: "choose_place",
    fields: { place: id },
  });
  const none = { index: "none", label: "None of these", path: [], words: "It looks for another place.", verb: "None of these", route: "choose_place", fields: { place: 0 } };
  return [...places.map(place), none];
}

function aboutThePatch() {
  const offer = (clear, label, caption, words) => ({ index: `clear-${clear}`, label, caption, path: [], large: true, words, verb: label, route: "patch", fields: { clear } });
  return [
    offer(true, "It is clear", "The floor is level and firm, and nothing hangs over it.", "It will drive over the patch. Be sure that there is no drop."),
    offer(false, "Keep out", "There is a drop, glass or an obstacle, or I cannot tell.", "It will stay out of the patch."),
  ];
}

// In the order of their keys. Stop has none.
export function offersOf(request) {
  const moves = request.candidates.filter(({ stop }) => !stop);
  const stops = request.candidates.filter(({ stop }) => stop).map((one) => way(one, false));
  const plain = (one) => ({ ...way(one, false), likely: false });
  let offers = moves.map((one, position) => way(one, position < PICTURED));
  if (request.patch.length) offers = [...aboutThePatch(), ...moves.map(plain)];
  else if (request.places.length) offers = remembered(request);
  return [...offers.map((offer, position) => ({ ...offer, key: String(position + 1) })), ...stops];
}
