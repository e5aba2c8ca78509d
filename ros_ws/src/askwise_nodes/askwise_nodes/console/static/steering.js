// How steering is doing: success against its target, and the asks that it costs.

import { counted, h, percent, svg } from "./elements.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [38, 296, 8, 72];

function plot(label, points, [low, high], write, target) {
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const x = (trip) => LEFT + ((RIGHT - LEFT) * (trip - first)) / (last - first || 1);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * (value - low)) / (high - low);
  const rule = (value, kind) => [
    svg("path", { class: kind, d: `M${LEFT} ${y(value)} H${RIGHT}` }),
    (kind === "target" || !(Math.abs(y(value) - y(target)) < 11)) && svg("text", { class: kind, x: LEFT - 4, y: y(value) + 4 }, write(value)),
  ];
  return [
    h("small", {}, label),
    svg(
      "svg",
      { class: "plot", viewBox: "0 0 300 90", role: "img", "aria-label": `${label}: now ${write(points.at(-1)[1])}` },
      [low, high].map((value) => rule(value, "grid")),
      target !== undefined && rule(target, "target"),
      svg("polyline", { points: points.map(([trip, value]) => [x(trip), y(value)]).join(" ") }),
      svg("circle", { cx: x(last), cy: y(points.at(-1)[1]), r: 3 }),
      svg("text", { x: RIGHT, y: 87 }, `trip ${last}`),
    ),
  ];
}

export function steering({ target_success, trips, missing, success, rule, unreachable, statement, curve }) {
  const successes = curve.map(([trip, share]) => [trip, share]);
  const asks = curve.map(([trip, , mean]) => [trip, mean]);
  const lowest = Math.max(Math.floor(10 * Math.min(target_success - 0.1, ...successes.map(([, share]) => share))) / 10, 0);
  const judged = trips > missing;
  const reached = !judged ? " No trip is judged yet." : success !== null ? ` So far ${percent(success)} of ${counted(trips, "trip")}.` : "";
  return h(
    "section",
    { class: "steering", "aria-label": "Steering" },
    h("p", {}, h("b", {}, `Steered to arrive on ${percent(target_success)} of trips.`), reached),
    unreachable && h("p", { class: "danger" }, "Help alone cannot reach this target."),
    judged && missing > 0 && h("p", { class: "quiet" }, `Counted as failed until “Did it arrive?” is answered: ${counted(missing, "trip")}.`),
    judged && curve.length > 0 && [
      plot("Success so far, and the target", successes, [lowest, 1], percent, target_success),
      plot("Asks a trip so far", asks, [0, Math.ceil(Math.max(1, ...asks.map(([, mean]) => mean)))], (mean) => String(Number(mean.toFixed(1)))),
    ].flat(),
    h("details", {}, h("summary", {}, "What steering promises"), h("small", {}, `${statement} The rule now: ${rule}.`)),
  );
}
