// The places that a robot remembers, which people can name, move, merge and forget.

import { call, post } from "./api.js";
import { confirmed } from "./confirm.js";
import { counted, h, picture, reconcile, redraw, sentence, setText } from "./elements.js";
import { drawBuilding, robotField } from "./plans.js";
import { currentView, onState } from "./views.js";

const robot = robotField(openPlaces);
const trouble = h("p", { class: "banner alarm" });
const hint = h("p", { role: "status" });
const plan = h("div", { class: "plan" });
const list = h("div");
const erase = h("button", { class: "small danger", click: eraseAll }, "Erase the whole memory");
let robots = [];
let shown = { places: [] }; // as the console last gave it
let wanted; // the revision that has been asked for
let moving = null; // the id of the place that the next click on the map moves

export const placesView = h(
  "section",
  { id: "places", class: "card floor-plans", "aria-label": "Places" },
  h("h2", {}, "The places that it remembers"),
  robot,
  trouble,
  hint,
  h("div", { class: "beside" }, plan, h("div", {}, list, h("div", { class: "pills" }, erase))),
);

export const remembers = ({ state, memory }) => state !== "lost" && Boolean(memory);
const labelOf = (id) => `“${shown.places.find((place) => place.id === id)?.label}”`;
const edit = (action, fields) => call("edit_place", { robot: robot.chosen(), action, ...fields });

async function eraseAll() {
  if (await confirmed("Erase every place and the map for good? The robot must then learn the building again.", "Yes, erase it all")) edit("erase_all");
}

async function moveTo(position) {
  const place = moving;
  if (!(await confirmed(`Move ${labelOf(place)} there? Its picture is removed.`, "Yes, move it"))) return;
  if (await edit("move", { place, position })) moving = null;
  draw();
}

function row({ id }) {
  function move() {
    moving = moving === id ? null : id;
    draw();
    if (moving) hint.scrollIntoView({ block: "start" });
  }
  async function merge({ target }) {
    const into = Number(target.value);
    target.value = "";
    if (await confirmed(`Merge ${labelOf(id)} into ${labelOf(into)}? Its orders then lead there.`, "Yes, merge them")) edit("merge", { place: id, into });
  }
  async function forget() {
    if (await confirmed(`Forget ${labelOf(id)}, with its picture and its orders?`, "Yes, forget it")) edit("forget", { place: id });
  }
  // There may be many places, so each list is filled only when it is about to be used.
  function offerOthers({ currentTarget: select }) {
    const others = [{ id: "" }, ...shown.places.filter((place) => place.id !== id)];
    const option = (place) => h("option", { value: place.id }, place.id ? `${place.id}: ${place.label}` : "Merge into…");
    reconcile(select, others, (place) => `${place.id} ${place.label}`, option);
  }
  const name = h("input", {
    maxlength: 200,
    dir: "auto",
    placeholder: "Give it a name",
    "aria-label": `Name of place ${id}`,
    keydown: ({ key }) => key === "Enter" && name.blur(),
    change: () => edit("name", { place: id, name: name.value }),
  });
  return h(
    "div",
    { class: "known-place", tabindex: -1 },
    h("div", { class: "photo" }),
    h("div", { class: "named" }, h("kbd", {}, String(id)), name),
    h("small", { dir: "auto" }),
    h(
      "div",
      { class: "pills" },
      h("button", { class: "small move", click: move }),
      h("select", { class: "small", "aria-label": `Merge place ${id} into`, pointerdown: offerOthers, focus: offerOthers, change: merge }, h("option", { value: "" }, "Merge into…")),
      h("button", { class: "small danger", click: forget }, "Forget"),
    ),
  );
}

function update(element, { id, name, orders, trips, picture: address }) {
  const field = element.querySelector("input");
  if (field !== document.activeElement) field.value = name;
  redraw(element.querySelector(".photo"), address, () => picture(address, { alt: "The view from there", loading: "lazy" }));
  setText(element.querySelector("small"), trips ? `From ${counted(trips, "trip")}: ${orders.map((order) => `“${order}”`).join(", ")}` : "No order has ended here yet.");
  setText(element.querySelector(".move"), moving === id ? "Leave it there" : "Move");
  element.querySelector("select").hidden = shown.places.length < 2;
}

function draw() {
  const { scene, places, revision } = shown;
  if (!places.some(({ id }) => id === moving)) moving = null;
  const rows = reconcile(list, places, ({ id }) => `${robot.chosen()} ${id}`, row);
  rows.forEach((element, position) => update(element, places[position]));
  const pins = places.map(({ id, at }, position) => ({ at, label: String(id), choose: !moving && (() => rows[position].focus()) }));
  const drawn = scene && (scene.floor || scene.places.length > 0 || places.length > 0);
  redraw(plan, drawn && [revision, moving], () => drawBuilding(scene, moving && moveTo, { pins }));
  erase.hidden = !drawn;
  if (moving) setText(hint, `Click the map where ${labelOf(moving)} should be.`);
  else setText(hint, places.length ? "A name works as an order does." : "It knows no place yet. It learns one when you guide it there, or say that it arrived.");
}

export async function openPlaces() {
  const memory = robots.find(({ name }) => name === robot.chosen())?.memory;
  if (!memory) return;
  setText(trouble, memory.reason && sentence(memory.reason));
  if (memory.revision === wanted) return;
  wanted = memory.revision;
  const reply = await post(`places?${new URLSearchParams({ robot: robot.chosen() })}`);
  if (wanted !== memory.revision) return;
  if (reply.error) {
    wanted = null;
    return setText(hint, sentence(reply.error));
  }
  shown = reply;
  draw();
}

onState((state) => {
  robots = state.robots.filter(remembers);
  robot.offer(robots);
  if (currentView() === "places") openPlaces();
});
