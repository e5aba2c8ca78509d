// The robot's view all round: a cylinder with square pixels, whose columns run clockwise from straight behind.

import { h, svg } from "./elements.js";
import { relative } from "./map.js";

const TURN = 2 * Math.PI;
const COMPASS = ["behind", "left", "ahead", "right", "behind"];
const DIRECTIONS = ["Ahead", "Ahead left", "Left", "Back left", "Behind", "Back right", "Right", "Ahead right"];

const column = ({ width }, heading) => ((((0.5 - heading / TURN) % 1) + 1) % 1) * width;

// The part of the panorama about one heading, `field` radians wide.
export function cutOut(panorama, heading, field, label) {
  const { url, width, height } = panorama;
  const across = (field / TURN) * width;
  const left = column(panorama, heading) - across / 2;
  const copies = [-width, 0, width].filter((x) => x < left + across && x + width > left);
  return svg(
    "svg",
    { class: "cut", viewBox: `${left} 0 ${across} ${height}`, preserveAspectRatio: "xMidYMin slice", role: "img", "aria-label": label },
    copies.map((x) => svg("image", { href: url, x, width, height })),
  );
}

// Where a world has no pictures, its captions.
function captions(views) {
  const lines = new Map(views.map(({ heading, caption }) => [(Math.round((8 * heading) / TURN) + 16) % 8, caption]));
  return h("dl", { class: "captions" }, [...lines].sort((a, b) => a[0] - b[0]).map(([sector, caption]) => h("div", {}, h("dt", {}, DIRECTIONS[sector]), h("dd", {}, caption))));
}

// The element gains `showPin`.
export function drawSurroundings(scene, { candidates = [], marked, choose, point } = {}) {
  const panorama = scene?.panorama;
  if (!panorama) return Object.assign(captions(scene?.views ?? []), { showPin() {} });
  const { url, width, height, horizon, eye_height } = panorama;
  const [focal, unit] = [width / TURN, width / 1000];
  // A point of the floor. One that is too near to be in the picture goes to its lower edge.
  const spot = ([ahead, left]) => [
    Math.min(Math.max(column(panorama, Math.atan2(left, ahead)), 13 * unit), width - 13 * unit),
    Math.min(horizon * height + (focal * eye_height) / Math.hypot(ahead, left), height - 16 * unit),
  ];
  const mark = (at, attributes, ...children) => svg("g", { ...attributes, transform: `translate(${spot(at)}) scale(${unit})` }, children);
  const places = point ? scene.places.filter(({ in_sight }) => in_sight) : [];
  const pin = svg("g");
  const view = svg(
    "svg",
    { class: point ? "pointable" : "", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The robot's view all round" },
    svg("image", { href: url, width, height }),
    places.map(({ at, id }) => {
      const there = relative(scene.pose, at);
      const click = (event) => (event.stopPropagation(), point({ viewpoint: id }));
      return Math.hypot(...there) > 0.01 && mark(there, { click }, svg("ellipse", { class: "place in-sight", rx: 8, ry: 4.5 }));
    }),
    candidates.map(
      (candidate, position) =>
        candidate.path.length > 0 &&
        mark(
          Math.hypot(...candidate.path.at(-1)) > 0.01 ? candidate.path.at(-1) : [Math.cos(candidate.turn) / 4, Math.sin(candidate.turn) / 4],
          { class: marked(candidate) ? "spoke marked" : "spoke", click: (event) => (event.stopPropagation(), choose(candidate)) },
          svg("circle", { r: 12 }),
          svg("text", {}, String(position + 1)),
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
  // On a narrow screen it scrolls, and starts looking ahead.
  const centre = new ResizeObserver(() => {
    strip.scrollLeft = (strip.scrollWidth - strip.clientWidth) / 2;
    if (strip.clientWidth) centre.disconnect();
  });
  centre.observe(strip);
  strip.showPin = (at, path = []) => pin.replaceChildren(...(at && path.length ? [mark(at, {}, svg("circle", { class: "pin", r: 9 }))] : []));
  return strip;
}
