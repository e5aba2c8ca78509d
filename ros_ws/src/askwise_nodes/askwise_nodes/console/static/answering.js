// An answer takes two steps. A click or a key chooses an offer or a place, and the bar's button then sends the robot.

import { operator, post } from "./api.js";
import { enable } from "./cards.js";
import { enterKey, h, sentence, setText } from "./elements.js";
import { length, relative } from "./map.js";

const READ = 450; // a confirmation that comes sooner after a click is the second half of a double one
const STRIDE = 0.25; // metres that an arrow key moves the pin
const ARROWS = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, 1], ArrowRight: [0, -1] };

// `card.request` is the latest state of the request, and `card.offers` its answers. `draw` shows the choice, and `send` answers.
export function answering(card, draw, send) {
  // One of: null; { offer }; or { place, pin, way, words, onlyStop }.
  let chosen = null;
  let timer;
  const words = h("span", { role: "status" });
  const go = h("button", { class: "primary go", click: () => confirm(false) });
  const goAndStop = h("button", { class: "go-stop", click: () => confirm(true) }, "Go and stop there ", enterKey());
  const bar = h("div", { class: "answer" }, words, goAndStop, go);

  const local = (at) => relative(card.request.scene.pose, at);
  const inSight = () =>
    card.request.scene.places
      .filter(({ in_sight }) => in_sight)
      .map(({ id, at, caption }) => ({ id, caption, at: local(at) }))
      .filter(({ at }) => Math.hypot(...at) > 0.01)
      .sort((a, b) => Math.atan2(b.at[1], b.at[0]) - Math.atan2(a.at[1], a.at[0]));

  function confirm(stop) {
    if (chosen.offer) send(chosen.offer.route, chosen.offer.fields);
    else send("point", { ...chosen.place, stop: stop || chosen.onlyStop });
  }

  function describe() {
    if (chosen) return (chosen.offer ?? chosen).words;
    return card.request.reach === 0 ? "Choose an answer." : "Choose an answer, or click any place in the view or on the map.";
  }

  function show() {
    const possible = Boolean(chosen && (!chosen.place || chosen.way));
    const label = chosen?.offer?.verb ?? (chosen?.onlyStop ? "End the trip here" : "Go there");
    setText(words, describe());
    if (go.label !== label) go.replaceChildren((go.label = label), " ", enterKey());
    go.held = goAndStop.held = !possible || performance.now() < chosen.readAt;
    goAndStop.hidden = !chosen?.way || Boolean(chosen.onlyStop);
    bar.classList.toggle("set", Boolean(chosen));
    enable(card);
    draw(chosen ?? {});
  }

  // The button takes the focus, so that Enter does what the bar says, whatever had the focus before.
  function select(choice, read = READ) {
    chosen = choice && Object.assign(choice, { readAt: performance.now() + read });
    clearTimeout(timer);
    timer = setTimeout(show, read + 10);
    show();
    if (chosen) go.focus({ preventScroll: true });
    else go.blur();
  }

  async function point(place) {
    const { robot, id } = card.request;
    const named = inSight().find(({ id }) => id === place.viewpoint);
    const mine = { place, pin: place.position ?? named?.at, words: "Asking the robot for a way there…" };
    select(mine);
    const preview = (stop) => post("point", { robot, request_id: id, ...place, stop, preview: true, operator: operator() });
    let reply = await preview(false);
    // Where the robot stands is no place to go to, but it can stop there.
    const here = reply.error && (await preview(true));
    if (here?.way) [reply, mine.onlyStop] = [here, true];
    if (reply.error) mine.words = sentence(reply.error);
    else {
      mine.way = reply.way.map(local);
      mine.pin = mine.way.at(-1);
      mine.words = mine.onlyStop ? "It is as near to that as it can get." : `It would go ${length(mine.way).toFixed(1)}\u00a0m${named?.caption ? `, to: ${named.caption}` : ""}.`;
    }
    if (chosen === mine) show();
  }

  // In a graph the keys step through the places in sight, from left to right. On a floor they move the pin.
  function movePin([ahead, left]) {
    const places = inSight();
    const from = chosen?.place?.position ?? chosen?.pin ?? [1, 0];
    if (!places.length) return point({ position: [from[0] + STRIDE * ahead, from[1] + STRIDE * left] });
    const apart = places.map(({ at }) => Math.hypot(at[0] - from[0], at[1] - from[1]));
    point({ viewpoint: places.at((apart.indexOf(Math.min(...apart)) + ahead - left) % places.length).id });
  }

  // Whether the key was one of ours. None of them sends anything.
  function press(key) {
    const numbered = card.offers.find((offer) => offer.key === key);
    const stop = card.offers.find((offer) => offer.stop);
    if (numbered) select({ offer: numbered }, 0);
    else if (key === "s" && !goAndStop.hidden) goAndStop.focus({ preventScroll: true });
    else if (key === "s" && stop) select({ offer: stop });
    else if (key === "p" && card.request.reach !== 0) movePin([0, 0]);
    else if (key in ARROWS && chosen?.place) movePin(ARROWS[key]);
    else if (key === "Escape") select(null);
    else return false;
    return true;
  }

  return { bar, select, point, press, show };
}
