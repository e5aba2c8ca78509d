// The robot's view all round: a cylinder with square pixels, whose columns run clockwise from straight behind.

import { h, svg } from "./elements.js";
import { length, relative } from "./map.js";

const TURN = 2 * Math.PI;
const FIELD = 1.6; // radians across the picture of one way
const DETOUR = 1.2; // a way that is this much longer than the straight line probably leads out of view
const COMPASS = ["behind", "left", "ahead", "right", "behind"];
const DIRECTIONS = ["Ahead", "Ahead left", "Left", "Back left", "Behind", "Back right", "Right", "Ahead right"];

const column = ({ width }, heading) => ((((0.5 - heading / TURN) % 1) + 1) % 1) * width;

// Where a point of the floor lies in the picture. One that is too near to be in it goes to its lower edge.
function spotOf(panorama, [ahead, left], margin) {
  const { width, height, horizon, eye_height } = panorama;
  return [column(panorama, Math.atan2(left, ahead)), Math.min(horizon * height + ((width / TURN) * eye_height) / Math.hypot(ahead, left), height - margin)];
}

// A turn on the spot is marked close by, in its direction.
const endOf = ({ path, turn }) => (Math.hypot(...path.at(-1)) > 0.01 ? path.at(-1) : [Math.cos(turn) / 4, Math.sin(turn) / 4]);

// The part of the panorama about one way, with an arrow to where it leads. Neighbouring ways show much the same.
export function cutOut(panorama, candidate, label) {
  const { url, width, height } = panorama;
  const across = (FIELD / TURN) * width;
  const unit = height / 100;
  const [x, y] = spotOf(panorama, endOf(candidate), 14 * unit);
  const left = x - across / 2;
  const copies = [-width, 0, width].filter((start) => start < left + across && start + width > left);
  return svg(
    "svg",
    { class: "cut", viewBox: `${left} 0 ${across} ${height}`, preserveAspectRatio: "xMidYMax slice", role: "img", "aria-label": label },
    copies.map((start) => svg("image", { href: url, x: start, width, height })),
    svg(
      "g",
      { class: "leads", transform: `translate(${x} ${y}) scale(${unit})` },
      svg("ellipse", { rx: 13, ry: 5 }),
      svg("path", { d: "M0 0 L-8 -11 H-3 V-22 H3 V-11 H8 Z" }),
    ),
  );
}

// Where a world has no pictures, its captions.
function captions(views) {
  const lines = new Map(views.map(({ heading, caption }) => [(Math.round((8 * heading) / TURN) + 16) % 8, caption]));
  return h("dl", { class: "captions" }, [...lines].sort((a, b) => a[0] - b[0]).map(([sector, caption]) => h("div", {}, h("dt", {}, DIRECTIONS[sector]), h("dd", {}, caption))));
}

// The element gains `showPin`.
export function drawSurroundings(scene, { candidates = [], marked, choose, point, patch = [] } = {}) {
  const panorama = scene?.panorama;
  if (!panorama) return Object.assign(captions(scene?.views ?? []), { showPin() {} });
  const { url, width, height, horizon, eye_height } = panorama;
  const [focal, unit] = [width / TURN, width / 1000];
  function spot(at) {
    const [x, y] = spotOf(panorama, at, 16 * unit);
    return [Math.min(Math.max(x, 13 * unit), width - 13 * unit), y];
  }
  const mark = (at, attributes, ...children) => svg("g", { ...attributes, transform: `translate(${spot(at)}) scale(${unit})` }, children);
  const places = point ? scene.places.filter(({ in_view }) => in_view) : [];
  const doubted = patch.length > 0 && relative(scene.pose, [0, 1].map((axis) => patch.reduce((sum, at) => sum + at[axis], 0) / patch.length));
  const pin = svg("g");
  const view = svg(
    "svg",
    { class: point ? "pointable" : "", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The robot's view all round" },
    svg("image", { href: url, width, height }),
    doubted && mark(doubted, {}, svg("ellipse", { class: "patch", rx: 45, ry: 14 })),
    places.map(({ at, id }) => {
      const there = relative(scene.pose, at);
      const click = (event) => (event.stopPropagation(), point({ viewpoint: id }));
      return Math.hypot(...there) > 0.01 && mark(there, { click }, svg("ellipse", { class: "place in-sight", rx: 8, ry: 4.5 }));
    }),
    candidates.map(
      (candidate) =>
        candidate.path.length > 0 &&
        mark(
          endOf(candidate),
          { class: marked(candidate) ? "spoke marked" : "spoke", "data-index": candidate.index, click: (event) => (event.stopPropagation(), choose(candidate)) },
          svg("circle", { r: 12 }),
          svg("text", {}, candidate.key),
        ),
    ),
    pin,
  );
  if (point)
    view.addEventListener("click", ({ clientX, clientY }) => {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(view.getScreenCTM().inverse());
      point({ direction: [(0.5 - x / width) * TURN, (horizon * height - y) / focal, eye_height] });
    });
  const strip = h("div", { class: "panorama" }, h("div", {}, view, h("div", { class: "compass" }, COMPASS.map((word) => h("span", {}, word)))));
  // On a narrow screen it scrolls, and starts looking along the likeliest way.
  const ahead = doubted || (candidates[0]?.path.length > 0 && endOf(candidates[0]));
  const middle = ahead ? spot(ahead)[0] / width : 0.5;
  const centre = new ResizeObserver(() => {
    strip.scrollLeft = strip.scrollWidth * middle - strip.clientWidth / 2;
    if (strip.clientWidth) centre.disconnect();
  });
  centre.observe(strip);
  strip.showPin = (at, path = []) => pin.replaceChildren(...(at && path.length ? [mark(at, {}, svg("circle", { class: length(path) > DETOUR * Math.hypot(...at) ? "pin hidden" : "pin", r: 9 }))] : []));
  return strip;
}
