// Past trips from the journal, a day at a time.

import { call, operator, post } from "./api.js";
import { $, capital, counted, h, person, reconcile, redraw, sentence, setText, when } from "./elements.js";
import { drawMap } from "./map.js";
import { drawSurroundings } from "./panorama.js";
import { finishedByItself, howItEnded, question, recorded, TAKEN_OVER } from "./verdicts.js";
import { currentView } from "./views.js";

const REFRESH = 5000;
const RECORDING = 700; // that the recorder takes to write a verdict
const RESULTS = { arrived: "Arrived", failed: "Failed", unjudged: "Not judged", unfinished: "Has not ended" };
const BY = { policy: "by itself", guidance: "as pointed", memory: "from memory" };
let asked = 0;

function storyLine({ what, action, source, responder, asked, text }) {
  if (what === "paused") return h("li", { class: "aside" }, responder ? `Paused by ${person(responder)}.` : sentence(`Paused: ${text}`));
  if (what === "resumed") return h("li", { class: "aside" }, `Resumed by ${person(responder)}.`);
  if (what === "instructed") return h("li", { class: "aside" }, `${capital(person(responder))} changed the instruction: `, h("q", { dir: "auto" }, text));
  const by = BY[source] ?? `chosen by ${person(responder)}`;
  return h("li", {}, action ? [`${capital(action)} `, h("small", {}, by)] : "No step was taken", asked && h("small", { class: "asked" }, `It asked: ${asked}.`));
}

function detail(trip, reload) {
  const { robot, run_id, outcome, reason, taken_over, verdicts, story, scene } = trip;
  async function judge(arrived) {
    if (!(await call("verdict", { robot, run_id, arrived, operator: operator() }))) return;
    asking.show({ arrived });
    setTimeout(reload, RECORDING);
  }
  const [latest, before] = [verdicts.at(-1), verdicts.at(-2)];
  const disputed = before && before.arrived !== latest.arrived && before.responder !== latest.responder;
  const asking = question(judge, false);
  asking.show(latest);
  const ending = finishedByItself(outcome)
    ? [asking, h("p", { class: "judged" }, recorded(latest, disputed && before), taken_over && ` ${TAKEN_OVER}`)]
    : h("p", { class: "outcome" }, h("b", {}, `It ${howItEnded(outcome)}. `), reason && sentence(reason));
  return h(
    "div",
    {},
    scene && drawSurroundings(scene),
    h(
      "div",
      { class: "beside" },
      h("div", { class: "plan" }, scene && drawMap(scene, { whole: true })),
      h("div", {}, ending, h("ol", { class: "story" }, story.map(storyLine)), h("small", {}, "Trip ", h("code", {}, run_id))),
    ),
  );
}

function row({ run_id, started, instruction }) {
  const body = h("div");
  async function load() {
    const trip = await call(`trips/${encodeURIComponent(run_id)}`);
    redraw(body, trip, () => detail(trip, loadHistory));
  }
  const element = h(
    "details",
    { class: "card past", toggle: () => element.open && load() },
    h("summary", {}, h("time", {}, started.slice(11, 16)), h("span", { class: "told" }, h("span", { dir: "auto" }, instruction), h("small")), h("span", { class: "badge" })),
    body,
  );
  element.load = load;
  return element;
}

function totals(day) {
  if (!day) return h("p", { class: "quiet" }, "No trip is recorded here. Trips are kept while the recorder runs.");
  const figure = (value, name) => h("div", {}, h("b", {}, String(value)), h("small", {}, name));
  return h(
    "div",
    { class: "figures" },
    figure(day.trips, day.trips === 1 ? "trip" : "trips"),
    figure(day.arrived, "arrived"),
    figure(day.failed, "failed"),
    figure(day.unjudged + day.unfinished, "not judged"),
    figure((day.asks / day.trips).toFixed(1), "asks a trip"),
  );
}

function offer(select, values, name, chosen) {
  reconcile(select, values, String, (value) => h("option", { value }, name(value)));
  select.value = chosen;
}

export async function loadHistory() {
  const filter = Object.fromEntries(["day", "robot", "outcome"].map((name) => [name, $(`history-${name}`).value]));
  const mine = ++asked;
  if (!$("history-totals").firstChild) redraw($("history-totals"), "loading", () => h("p", { class: "quiet" }, "Reading the journal…"));
  const reply = await post(`trips?${new URLSearchParams(filter)}`);
  if (mine !== asked) return;
  if (reply.error) return redraw($("history-totals"), "slow", () => h("p", { class: "quiet" }, "The journal is not read yet. A long one takes minutes the first time."));
  const { robots, days, day, trips } = reply;
  offer($("history-day"), days, (one) => when(one, false), day);
  offer($("history-robot"), ["", ...robots], (one) => one || "All", filter.robot);
  $("history-robot").parentElement.hidden = robots.length < 2;
  redraw($("history-totals"), [reply.totals], ([one]) => totals(one));
  reconcile($("history-trips"), trips, ({ run_id }) => run_id, row).forEach((element, position) => {
    const { robot, result, outcome, asks, steps, taken_over, verdict } = trips[position];
    const why = result !== "failed" ? "" : !finishedByItself(outcome) ? `it ${howItEnded(outcome)}` : taken_over ? "it was taken over" : "it stopped at the wrong place";
    setText(element.querySelector(".told small"), [robots.length > 1 && robot, capital(why), counted(steps, "step"), counted(asks, "ask")].filter(Boolean).join(" · "));
    Object.assign(element.querySelector(".badge"), { className: `badge ${result}`, textContent: RESULTS[result] });
    const state = [result, verdict, steps].join();
    if (element.open && element.state !== state) element.load();
    element.state = state;
  });
}

$("history").querySelector(".filters").addEventListener("change", loadHistory);
setInterval(() => currentView() === "history" && !document.hidden && loadHistory(), REFRESH);
