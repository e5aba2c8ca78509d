// Pointing at a place: a click or the arrow keys set a pin, the robot says which way it would go, and a button sends it.

import { operator, post } from "./api.js";
import { h, kbd, sentence, setText } from "./elements.js";
import { relative } from "./map.js";

const STRIDE = 0.25; // metres that an arrow key moves the pin
const ARROWS = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, 1], ArrowRight: [0, -1] };
const HINT = "Choose one of the numbered ways, or click any place in sight to send it further.";

const length = (way) => way.slice(1).reduce((sum, at, before) => sum + Math.hypot(at[0] - way[before][0], at[1] - way[before][1]), 0);

// `request` gives the latest state of the request, `draw` shows the pin, and `send` answers.
export function pointer(request, draw, send) {
  let [wish, pin, way, asked] = [null, null, [], 0];
  const words = h("span", { role: "status" }, HINT);
  const go = (stop) => way.length > 0 && send({ ...wish, stop });
  const buttons = [
    h("button", { class: "primary", hidden: true, click: () => go(false) }, "Go there ", kbd("↵")),
    h("button", { hidden: true, click: () => go(true) }, "Go and stop there ", kbd("s")),
  ];
  const begin = h("button", { class: "small", click: () => (begin.blur(), press("p")) }, "Point by keys ", kbd("p"));
  const bar = h("div", { class: "pointing" }, words, begin, buttons);
  const local = (at) => relative(request().scene.pose, at);
  const inSight = () =>
    request()
      .scene.places.filter(({ in_sight }) => in_sight)
      .map(({ id, at, caption }) => ({ id, caption, at: local(at) }))
      .filter(({ at }) => Math.hypot(...at) > 0.01)
      .sort((a, b) => Math.atan2(b.at[1], b.at[0]) - Math.atan2(a.at[1], a.at[0]));

  function show(text) {
    setText(words, text);
    for (const button of buttons) button.hidden = !way.length;
    begin.hidden = Boolean(wish);
    bar.classList.toggle("set", Boolean(wish));
    draw(pin, way);
  }

  async function point(place) {
    const { robot, id } = request();
    const mine = ++asked;
    const named = inSight().find(({ id }) => id === place.viewpoint);
    [wish, pin, way] = [place, place.position ?? named?.at, []];
    show("Asking the robot for a way there…");
    const reply = await post("point", { robot, request_id: id, ...place, preview: true, operator: operator() });
    if (mine !== asked) return;
    if (reply.error) return show(sentence(reply.error));
    way = reply.way.map(local);
    pin = way.at(-1);
    show(`It would go ${length(way).toFixed(1)} m${named?.caption ? `, to: ${named.caption}` : ""}.`);
  }

  // In a graph the keys step through the places in sight, from left to right. On a floor they move the pin.
  function move([ahead, left]) {
    const places = inSight();
    const from = wish?.position ?? pin ?? [1, 0];
    if (!places.length) return point({ position: [from[0] + STRIDE * ahead, from[1] + STRIDE * left] });
    const apart = places.map(({ at }) => Math.hypot(at[0] - from[0], at[1] - from[1]));
    point({ viewpoint: places.at((apart.indexOf(Math.min(...apart)) + ahead - left) % places.length).id });
  }

  // Whether the key was one of ours.
  function press(key) {
    if (key === "p") move([0, 0]);
    else if (!wish) return false;
    else if (key in ARROWS) move(ARROWS[key]);
    else if (key === "Enter" || key === "s") go(key === "s");
    else if (key === "Escape") {
      [wish, pin, way, asked] = [null, null, [], asked + 1];
      show(HINT);
    } else return false;
    return true;
  }

  return { bar, point, press, redraw: () => draw(pin, way) };
}
