// What the robot has sensed, from above, turned so that it faces up. Points are metres ahead and to the left.

import { h, svg } from "./elements.js";

const SIZE = 400; // of the shorter side
const MARGIN = 22;
const FARTHEST = 11; // metres from the robot beyond which the map is cut, so that what is near stays large
const BY_A_PATCH = 3; // the same, while a patch is in question

// From the odometry frame.
export function relative([x0, y0, yaw], [x, y]) {
  const [cos, sin] = [Math.cos(yaw), Math.sin(yaw)];
  return [(x - x0) * cos + (y - y0) * sin, (y - y0) * cos - (x - x0) * sin];
}

function floorCorners({ origin: [x, y, yaw], box: [left, bottom, width, height] }) {
  const at = (a, b) => [x + a * Math.cos(yaw) - b * Math.sin(yaw), y + a * Math.sin(yaw) + b * Math.cos(yaw)];
  return [at(left, bottom), at(left + width, bottom), at(left, bottom + height), at(left + width, bottom + height)];
}

// To the odometry frame.
export function absolute([x0, y0, yaw], [ahead, left]) {
  return [x0 + ahead * Math.cos(yaw) - left * Math.sin(yaw), y0 + ahead * Math.sin(yaw) + left * Math.cos(yaw)];
}

export const length = (way) => way.slice(1).reduce((sum, at, before) => sum + Math.hypot(at[0] - way[before][0], at[1] - way[before][1]), 0);

const ruler = document.createElement("canvas").getContext("2d");

// Names that would cover one another or a mark are left out, the farthest first. `taken` holds x, y and half a width.
function names(landmarks, place, taken, width, height) {
  return landmarks.map(({ name, at, room }) => {
    const [x, y] = place(at);
    ruler.font = room ? "italic 500 17px system-ui, sans-serif" : "500 14px system-ui, sans-serif";
    const half = ruler.measureText(name).width / 2 + 4;
    const middle = Math.min(Math.max(x, half), width - half);
    const free = (row) => row > 9 && row < height - 30 && taken.every(([a, b, reach]) => Math.abs(a - middle) > reach + half || Math.abs(b - row) > 23);
    const row = [y, y - 18, y + 18].find(free);
    if (row === undefined || x < 0 || x > width) return null;
    taken.push([middle, row, half]);
    return svg("text", { class: room ? "room" : "thing", x: middle, y: row }, name);
  });
}

function legend({ unsure }, zones) {
  const entry = (kind, words) => h("span", { class: kind }, words);
  const keptOut = zones.some(({ kind }) => kind === "keep-out");
  return h("figcaption", {}, entry("free", "floor"), unsure && entry("unsure", "partly seen"), entry("unseen", "not seen"), entry("taken", "obstacle"), keptOut && entry("kept-out", "keep out"));
}

// These options are in the scene's frame: `route`, the simulator's truth; `patch`, a polygon in question; `drawing`, the
// corners of one that is being drawn; `pins`, further places; and `body`, the robot's pose if that is not the scene's.
// `whole` shows all of the trail and the floor, and not only what is near, and `numbered` numbers the zones.
// `shape` is its width over its height. The element gains `showPin`.
export function drawMap(scene, options = {}) {
  const { pose = [0, 0, 0], floor, places = [], edges = [], trail = [], way = [], landmarks = [], zones = [] } = scene ?? {};
  const { candidates = [], marked, choose, point, route = [], patch = [], drawing = [], pins = [], whole = false, body = pose, numbered = false, shape = 1 } = options;
  const [width, height] = [SIZE * Math.max(shape, 1), SIZE / Math.min(shape, 1)];
  const local = (at) => relative(pose, at);
  const near = (at) => whole || Math.hypot(...at) < (patch.length ? BY_A_PATCH : FARTHEST);
  const things = landmarks.map((one) => ({ ...one, at: local(one.at) })).sort((a, b) => b.room - a.room || Math.hypot(...a.at) - Math.hypot(...b.at));
  const sensed = floor ? floor.outline : [];
  const shown = [
    ...[-1, 1].map((metres) => local(body || sensed[0] || places[0]?.at || pins[0]?.at || pose).map((value) => value + metres)),
    ...candidates.flatMap(({ path }) => path),
    ...[...route, ...way, ...patch, ...pins.map(({ at }) => at)].map(local),
    ...[...sensed, ...trail.flatMap(({ path }) => path), ...places.map(({ at }) => at), ...zones.flatMap(({ corners }) => corners)].map(local).filter(near),
  ];
  const [[back, front], [right, left]] = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...shown.map((at) => at[axis]))));
  const scale = Math.min((height - 2 * MARGIN) / (front - back), (width - 2 * MARGIN) / (left - right));
  const [x0, y0] = [width / 2 + (scale * (left + right)) / 2, height / 2 + (scale * (front + back)) / 2];
  const place = ([ahead, aside]) => [x0 - aside * scale, y0 - ahead * scale];
  const line = (points, kind) => svg("polyline", { class: kind, points: points.map(place).join(" ") });
  const area = (corners, kind) => svg("polygon", { class: kind, points: corners.map(local).map(place).join(" ") });
  const dot = (at, r, attributes) => svg("circle", { cx: place(at)[0], cy: place(at)[1], r, ...attributes });
  const centre = (corners) => place(local([0, 1].map((axis) => corners.reduce((sum, at) => sum + at[axis], 0) / corners.length)));

  let ground = null;
  if (floor) {
    const [corner, across, up] = floorCorners(floor).map(local).map(place);
    const matrix = [across, up].flatMap(([x, y]) => [x - corner[0], y - corner[1]]);
    ground = svg("image", { class: "floor", href: floor.url, width: 1, height: 1, preserveAspectRatio: "none", transform: `matrix(${[...matrix, ...corner]})` });
  }
  const robot = body && place(local(body));
  const taken = [...(robot ? [[...robot, 12]] : []), ...route.slice(-1).map((at) => [...place(local(at)), 18])];
  const spokes = candidates.map((candidate) => {
    if (!candidate.path.length) return null;
    // A turn on the spot is drawn a little way off, in its direction.
    const still = !candidate.remembered && Math.hypot(...candidate.path.at(-1)) * scale < 14;
    const path = still ? [[(Math.cos(candidate.turn ?? 0) * 90) / scale, (Math.sin(candidate.turn ?? 0) * 90) / scale]] : candidate.path;
    const [x, y] = place(path.at(-1));
    taken.push([x, y, 14]);
    return svg(
      "g",
      { class: marked(candidate) ? "spoke marked" : "spoke", "data-index": candidate.index, click: (event) => (event.stopPropagation(), choose(candidate)) },
      !candidate.remembered && line([[0, 0], ...path]),
      svg("circle", { cx: x, cy: y, r: 14 }),
      svg("text", { x, y }, candidate.key),
    );
  });
  const pinned = pins.map(({ at, label, choose: click }) => {
    const [x, y] = place(local(at));
    taken.push([x, y, 13]);
    return svg("g", { class: "known", click: (event) => click && (event.stopPropagation(), click()) }, svg("circle", { cx: x, cy: y, r: 13 }), svg("text", { x, y }, label));
  });
  const metres = [50, 20, 10, 5, 2, 1].find((length) => length * scale < SIZE / 4) ?? 0.5;
  const pin = svg("g");
  const map = svg(
    "svg",
    { class: point ? "map pointable" : "map", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "What the robot has sensed, from above" },
    ground,
    zones.map(({ kind, corners }, position) => [area(corners, `zone ${kind}`), numbered && svg("text", { x: centre(corners)[0], y: centre(corners)[1] }, String(position + 1))]),
    [patch, drawing].map((corners) => corners.length > 0 && area(corners, "patch")),
    drawing.map((at) => dot(local(at), 4, { class: "patch" })),
    edges.map((ends) => line(ends.map(local), "edge")),
    route.length > 0 && line(route.map(local), "route"),
    trail.map(({ path, source }) => line(path.map(local), `trail ${source}`)),
    way.length > 0 && line(way.map(local), "way"),
    places.map(({ at, in_sight, caption }) => {
      const circle = dot(local(at), point && in_sight ? 5 : 2.5, { class: point && in_sight ? "place in-sight" : "place" });
      if (caption) circle.append(svg("title", {}, caption));
      return circle;
    }),
    trail[0]?.path.length > 0 && dot(local(trail[0].path[0]), 6, { class: "start" }),
    names(things, place, taken, width, height),
    spokes.reverse(),
    pinned,
    route.length > 0 && svg("text", { class: "goal", x: place(local(route.at(-1)))[0], y: place(local(route.at(-1)))[1] }, "★"),
    body && svg("path", { class: "body", d: "M0 -13 L9 10 L0 5 L-9 10 Z", transform: `translate(${robot}) rotate(${((pose[2] - body[2]) * 180) / Math.PI})` }),
    pin,
    svg("path", { class: "ruler", d: `M10 ${height - 14} v5 h${metres * scale} v-5` }),
    svg("text", { class: "scale", x: 10 + (metres * scale) / 2, y: height - 19 }, `${metres} m`),
  );
  if (point)
    map.addEventListener("click", ({ clientX, clientY }) => {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(map.getScreenCTM().inverse());
      point({ position: [(y0 - y) / scale, (x0 - x) / scale] });
    });
  const figure = h("figure", { class: floor ? "mapped sensed" : "mapped" }, map, floor && legend(floor, zones));
  figure.showPin = (at, path = []) => pin.replaceChildren(...(at ? [line(path, "way"), dot(at, 9, { class: path.length ? "pin" : "pin refused" })] : []));
  return figure;
}
