// The form that sends an instruction. What is typed into it outlasts a reload, and joins the saved ones once it is sent.

import { call } from "./api.js";
import { $, h, keep, recall } from "./elements.js";

const TYPED_KEPT = 20;
let saved = [];
let typed = recall("typed", []);
let next = 0; // among the saved ones

const listed = () => [...saved, ...typed.map((instruction) => ({ instruction }))];

function list() {
  const text = $("instruction").value;
  const goals = listed();
  const chosen = goals[$("goals").value]?.instruction === text ? Number($("goals").value) : goals.findIndex(({ instruction }) => instruction === text);
  const option = ({ instruction }, position) => h("option", { value: position }, instruction.length > 90 ? `${instruction.slice(0, 88)}…` : instruction);
  $("goals").replaceChildren(h("option", { value: -1 }, "A new instruction"), ...goals.map(option));
  $("goals").value = chosen;
  $("goals").parentElement.hidden = !goals.length;
}

function offer(position) {
  $("instruction").value = listed()[position]?.instruction ?? "";
  $("goals").value = position;
  keep("draft", "");
  list();
}

export async function loadGoals() {
  if (saved.length) return;
  saved = (await call("goals")) ?? [];
  next = Math.max(saved.findIndex(({ instruction }) => instruction === recall("next")), 0);
  $("instruction").value ||= recall("draft", "") || (saved[next]?.instruction ?? "");
  list();
}

async function send(goal, robot) {
  if (!(await call("send", { ...goal, robot }))) return false;
  const draft = recall("draft", "");
  if (saved.includes(goal)) {
    next = (saved.indexOf(goal) + 1) % saved.length;
    keep("next", saved[next].instruction);
  } else keep("typed", (typed = [...new Set([goal.instruction, ...typed])].slice(0, TYPED_KEPT)));
  if (!draft || draft === goal.instruction) offer(saved.length ? next : -1);
  document.activeElement.blur(); // so that the next key answers
  return true;
}

export const hasNextGoal = () => saved.length > 0;
export const sendNextGoal = (robot) => send(saved[next], robot);

$("goals").addEventListener("change", () => offer(Number($("goals").value)));
$("instruction").addEventListener("input", () => (keep("draft", $("instruction").value), list()));
$("send").addEventListener("submit", (event) => {
  event.preventDefault();
  // A saved goal's names go with it only while its text is unchanged.
  send(saved[$("goals").value] ?? { instruction: $("instruction").value }, $("robot").value);
});
