// The form that sends an instruction. What is typed into it outlasts a reload, and joins the saved ones once it is sent.

import { call } from "./api.js";
import { confirmed } from "./confirm.js";
import { $, capital, h, keep, recall, reconcile, robotTitle, setText } from "./elements.js";

const TYPED_KEPT = 20;
let saved = [];
let typed = recall("typed", []);
let robots = [];

const listed = () => [...saved, ...typed.map((instruction) => ({ instruction }))];
const target = () => robots.find(({ name }) => name === $("robot").value);
// A saved goal's names go with it only while its text is unchanged.
const goal = () => saved[$("goals").value] ?? { instruction: $("instruction").value };

function showNote() {
  const robot = target();
  const refusal = robot?.state === "lost" ? "The robot is out of contact." : capital(robot?.refusal ?? "");
  const elsewhere = robot?.simulated && goal().episode && "This example puts the robot at its start, which may be in another house.";
  setText($("send-note"), refusal || elsewhere || "");
  $("send-note").className = refusal ? "danger" : "quiet";
  $("send").querySelector("button").disabled = !robot || Boolean(refusal);
}

function list() {
  const text = $("instruction").value;
  const goals = listed();
  const chosen = goals[$("goals").value]?.instruction === text ? Number($("goals").value) : goals.findIndex(({ instruction }) => instruction === text);
  const option = ({ instruction }, position) => h("option", { value: position }, instruction.length > 90 ? `${instruction.slice(0, 88)}…` : instruction);
  $("goals").replaceChildren(h("option", { value: -1 }, "Or pick a saved one…"), ...goals.map(option));
  $("goals").value = chosen;
  $("goals").hidden = !goals.length;
  showNote();
}

function offer(position) {
  $("instruction").value = listed()[position]?.instruction ?? "";
  $("goals").value = position;
  keep("draft", "");
  list();
}

// The box starts empty unless it holds a draft, so that one stray tap on Send starts nothing.
export async function loadGoals() {
  if (saved.length) return;
  saved = (await call("goals")) ?? [];
  if (saved.length && !saved[0].episode) $("instruction").placeholder = `Type an order, such as: ${saved[0].instruction}`;
  $("instruction").value ||= recall("draft", "");
  list();
}

export function forgetInstructions() {
  $("instruction").value = "";
  keep("typed", []);
  keep("draft", "");
}

export function showSending(latest) {
  robots = latest;
  reconcile($("robot"), robots.map(({ name }) => name), String, (name) => h("option", { value: name }, name === "/" ? robotTitle(name) : name));
  $("robot").parentElement.hidden = robots.length < 2;
  $("send").hidden = !robots.length;
  showNote();
}

$("goals").addEventListener("change", () => offer(Number($("goals").value)));
$("robot").addEventListener("change", showNote);
$("instruction").addEventListener("input", () => {
  keep("draft", $("instruction").value);
  list();
});
$("send").addEventListener("submit", async (event) => {
  event.preventDefault();
  const { name, run_id } = target();
  const sent = goal();
  if (run_id && !(await confirmed(`${robotTitle(name)} is on a trip. Give that one up, and start this one?`, "Yes, replace it"))) return;
  if (!(await call("send", { ...sent, robot: name, replaces: run_id }))) return;
  if (!saved.includes(sent)) {
    typed = [...new Set([sent.instruction, ...typed])].slice(0, TYPED_KEPT);
    keep("typed", typed);
  }
  if ($("instruction").value === sent.instruction) offer(-1);
  keep("welcomed", true);
  $("welcome").hidden = true;
  document.activeElement.blur(); // so that the next key answers
  scrollTo(0, 0);
});
