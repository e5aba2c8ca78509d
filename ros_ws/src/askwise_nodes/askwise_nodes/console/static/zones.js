// Keep-out zones, which a person draws on the robot's live map.

import { call, post } from "./api.js";
import { confirmed } from "./confirm.js";
import { h, reconcile, redraw, sentence, setText } from "./elements.js";
import { drawBuilding, robotField } from "./plans.js";
import { currentView, onState } from "./views.js";

const REFRESH = 1500;
const KINDS = { clear: "said to be clear", "keep-out": "keep out", unconfirmed: "keep out, to be confirmed" };
const LASTS = "Memory keeps a zone in its place once the robot has begun a trip with it.";
const DRIFTS = "This robot is not keeping a lasting map, so these zones drift with its odometry.";
const UNCONFIRMED = "The dashed zones may be in the wrong place, so the robot will not drive. Confirm each one that is right. Otherwise draw it again, and remove the old one.";
const robot = robotField(() => (clear(), openZones()));
const plan = h("div", { class: "plan" });
const hint = h("p", { role: "status" });
const lasting = h("p", { class: "quiet" });
const zones = h("div");
const save = h("button", { class: "primary", click: keepOut }, "Keep out of this zone");
const undo = h("button", { click: () => ((corners = corners.slice(0, -1)), draw()) }, "Undo a corner");
let corners = []; // of the zone being drawn, in the odometry frame
let scene = null;

export const zonesView = h(
  "section",
  { id: "zones", class: "card floor-plans", "aria-label": "Zones" },
  h("h2", {}, "Keep-out zones"),
  robot,
  hint,
  h("div", { class: "beside" }, plan, h("div", {}, h("div", { class: "pills" }, save, undo), zones, lasting)),
);

export const takesZones = ({ state, services }) => state !== "lost" && services.includes("set_zone");

function clear() {
  corners = [];
  draw();
}

async function keepOut() {
  const id = `drawn-${Date.now().toString(36)}`;
  save.disabled = true;
  if (await call("zone", { robot: robot.chosen(), id, corners })) corners = [];
  openZones();
}

function zoneRow({ id, kind, number }) {
  async function confirm() {
    const { corners } = scene.zones.find((zone) => zone.id === id);
    if (await call("zone", { robot: robot.chosen(), id, corners })) openZones();
  }
  async function remove() {
    const question = kind === "clear" ? `Take back that patch ${number} is clear?` : `Remove zone ${number}? The robot may then drive there.`;
    if ((await confirmed(question, "Yes, remove it")) && (await call("zone", { robot: robot.chosen(), id, corners: [] }))) openZones();
  }
  return h(
    "div",
    { class: "audit-row" },
    h("span", {}, `${number}: ${KINDS[kind]}`),
    kind === "unconfirmed" && h("button", { class: "small", click: confirm }, "Confirm"),
    h("button", { class: "small", click: remove }, "Remove"),
  );
}

function addCorner(at) {
  corners = [...corners, at];
  draw();
}

function draw() {
  redraw(plan, scene?.floor && [scene, corners], () => drawBuilding(scene, addCorner, { drawing: corners, numbered: true }));
  reconcile(zones, (scene?.zones ?? []).map(({ id, kind }, position) => ({ id, kind, number: position + 1 })), (zone) => JSON.stringify(zone), zoneRow);
  save.disabled = corners.length < 3;
  undo.disabled = !corners.length;
  if (!scene?.floor) setText(hint, "Waiting for the robot's map…");
  else if (scene.zones.some(({ kind }) => kind === "unconfirmed")) setText(hint, UNCONFIRMED);
  else setText(hint, "Click three or more corners round what the robot must never enter, such as glass or stairs.");
}

export async function openZones() {
  const name = robot.chosen();
  const reply = await post(`map?${new URLSearchParams({ robot: name })}`);
  if (name !== robot.chosen()) return;
  if (!reply.error && !corners.length) scene = reply.scene; // the map holds still while someone draws on it
  draw();
  if (reply.error) setText(hint, sentence(reply.error));
}

setInterval(() => currentView() === "zones" && !document.hidden && openZones(), REFRESH);
onState(({ robots }) => {
  robot.offer(robots.filter(takesZones));
  setText(lasting, robots.find(({ name }) => name === robot.chosen())?.memory?.lasts ? LASTS : DRIFTS);
});
