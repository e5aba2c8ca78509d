// Keep-out zones, which a person draws on the robot's live map, and the question about a patch that it cannot see.

import { call, post } from "./api.js";
import { confirmed } from "./confirm.js";
import { h, reconcile, redraw, robotTitle, sentence, setText } from "./elements.js";
import { absolute, drawMap } from "./map.js";
import { requestExtras } from "./requests.js";
import { currentView, onState } from "./views.js";

const REFRESH = 1500;
const robot = h("select", { change: () => (clear(), openFloorPlans()) });
const plan = h("div", { class: "plan" });
const hint = h("p", { role: "status" });
const zones = h("div");
const save = h("button", { class: "primary", click: keepOut }, "Keep out of this zone");
const undo = h("button", { click: () => (corners.pop(), draw()) }, "Undo the last corner");
let corners = []; // of the zone being drawn, in the odometry frame
let scene = null;

export const floorPlans = h(
  "section",
  { class: "card floor-plans", "aria-label": "Map" },
  h("div", { class: "beside" }, plan, h("div", {}, h("h2", {}, "Keep-out zones"), h("label", { class: "field" }, "Robot", robot), hint, h("div", { class: "pills" }, save, undo), zones)),
);

function clear() {
  corners = [];
  draw();
}

async function keepOut() {
  const id = `drawn-${Date.now().toString(36)}`;
  if (!(await call("zone", { robot: robot.value, id, corners }))) return;
  clear();
  openFloorPlans();
}

function zoneRow({ id, kind, number }) {
  async function remove() {
    const question = kind === "clear" ? `Take back that patch ${number} is clear?` : `Remove zone ${number}? The robot may then drive there.`;
    if ((await confirmed(question, "Yes, remove it")) && (await call("zone", { robot: robot.value, id, corners: [] }))) openFloorPlans();
  }
  return h("div", { class: "audit-row" }, h("span", {}, kind === "clear" ? `${number}: said to be clear` : `${number}: keep out`), h("button", { class: "small", click: remove }, "Remove"));
}

function draw() {
  const addCorner = ({ position }) => {
    corners = [...corners, absolute(scene.pose, position)];
    draw();
  };
  redraw(plan, scene?.floor && [scene, corners], () => drawMap(scene, { point: addCorner, patch: corners, whole: true, body: scene.located }));
  reconcile(zones, (scene?.zones ?? []).map((zone, position) => ({ ...zone, number: position + 1 })), (zone) => JSON.stringify(zone), zoneRow);
  save.disabled = corners.length < 3;
  undo.disabled = !corners.length;
  setText(hint, scene?.floor ? "Click three or more corners round what the robot must never enter, such as glass or stairs." : "Waiting for the robot's map…");
}

export async function openFloorPlans() {
  const name = robot.value;
  const reply = await post(`map?${new URLSearchParams({ robot: name })}`);
  if (name !== robot.value) return;
  if (reply.error) return setText(hint, sentence(reply.error));
  if (!corners.length) scene = reply.scene; // the map holds still while someone draws on it
  draw();
}

setInterval(() => currentView() === "map" && !document.hidden && openFloorPlans(), REFRESH);
onState(({ robots }) => {
  const names = robots.filter(({ services }) => services.includes("set_zone")).map(({ name }) => name);
  reconcile(robot, names, String, (name) => h("option", { value: name }, robotTitle(name)));
  robot.parentElement.hidden = names.length < 2;
});

requestExtras.push((card, { patch }) => {
  if (!patch.length || card.slot.querySelector(".patch-answers")) return;
  const offer = (clear, label, words) => h("button", { click: () => card.answering.select({ label: `Yes: ${label.toLowerCase()}`, words, send: () => card.send("patch", { clear }) }) }, label);
  card.slot.append(
    h(
      "div",
      { class: "patch-answers" },
      h("b", {}, "Is the purple patch on the map safe to drive over?"),
      offer(true, "It is clear", "The floor there is level and firm, and nothing hangs over it. The robot remembers that."),
      offer(false, "Keep out", "The robot will stay out of that patch, and remembers that."),
    ),
  );
});
