// Labelling the steps of audited trips.

import { call, operator, post } from "./api.js";
import { soFar, toggles } from "./choice.js";
import { $, counted, h, person, picture, reconcile, setText } from "./elements.js";

const SETTLE = 500; // as for answers: what comes sooner after a step appears was meant for the one before
const RENEW = 20000; // the console gives an audit to another labeller once this page has been silent for a while
let episode, position, picked, holder;
let [saving, settled, skipped] = [false, 0, []];

export const auditing = () => Boolean(episode);
const ready = () => !saving && performance.now() >= settled;

function enable() {
  for (const button of $("audit").querySelectorAll(".candidate, .none")) button.disabled = !ready();
  const button = $("audit").querySelector(".save");
  if (button) button.disabled = !ready() || !picked.size;
}

function open(at) {
  [position, picked, settled] = [at, new Set(episode.steps[at].teacher), performance.now() + SETTLE];
  draw();
  setTimeout(enable, SETTLE + 20);
  $("audit").firstElementChild.focus();
}

function openUnlabelled(otherwise) {
  const unlabelled = episode.steps.findIndex((step) => step.teacher === null);
  open(unlabelled < 0 ? otherwise : unlabelled);
}

function toggle({ index }) {
  if (!ready()) return;
  if (!picked.delete(index)) picked.add(index);
  const onButton = document.activeElement.matches(".candidate");
  draw();
  (onButton ? $("audit").querySelector(`[data-index="${index}"]`) : $("audit").firstElementChild).focus({ preventScroll: true });
}

async function save(teacher) {
  if (!ready()) return;
  saving = true;
  const { run_id, steps } = episode;
  const saved = await call("label", { run_id, observation_id: steps[position].observation_id, teacher, operator: holder });
  saving = false;
  if (!saved || episode?.run_id !== run_id) return;
  episode = saved;
  openUnlabelled(position);
}

function draw() {
  const { steps, instruction } = episode;
  const step = steps[position];
  const pill = ({ teacher }, at) =>
    h("button", { "aria-current": at === position && "step", click: () => open(at) }, `Step ${at + 1}${teacher ? (teacher.length ? " ✓" : " ✗") : ""}`);
  const done = steps.every(({ teacher }) => teacher);
  const pictured = step.candidates.some(({ picture }) => picture === step.picture);
  $("audit").replaceChildren(
    h(
      "div",
      { tabindex: -1 },
      h("p", { class: "instruction", dir: "auto" }, instruction),
      h("div", { class: "pills" }, steps.map(pill)),
      soFar(steps.slice(0, position)),
      h("p", { role: "status" }, done ? "Every step is labelled. You can still correct one." : "Mark every way that is right here, and press Enter."),
      step.picture && !pictured && picture(step.picture, { class: "view", alt: "The forward view" }),
      toggles(step.candidates, { marked: ({ index }) => picked.has(index), choose: toggle }),
      h(
        "div",
        { class: "row" },
        h("button", { class: "primary save", click: () => save([...picked]) }, "Save the label"),
        h("button", { class: "none", click: () => save([]) }, step.teacher?.length === 0 ? "None is right ✓" : "None is right"),
        h("button", { click: () => take({ skip: (skipped = [...skipped, episode.run_id].slice(-100)) }) }, done ? "Next audit" : "Skip this audit"),
        h("button", { click: closeAudit }, "Close"),
      ),
    ),
  );
  enable();
}

async function take(which) {
  if (!episode) holder = operator(); // kept while one is open, as the name can be edited
  const taken = await call("take_audit", { ...which, operator: holder });
  if (!taken) return;
  episode = taken;
  openUnlabelled(Math.max(taken.steps.findIndex(({ teacher }) => !teacher?.length), 0));
}

export function closeAudit() {
  if (!episode) return;
  episode = null;
  $("audit").replaceChildren();
  post("leave_audit", { operator: holder }, { keepalive: true });
}

function row({ run_id, episode: name, instruction, unlabelled, none_right, labeller }) {
  const state = labeller ? `${person(labeller)} has it open` : unlabelled ? `${counted(unlabelled, "step")} to label` : "done";
  return h(
    "div",
    { class: "audit-row" },
    h("span", {}, h("span", { dir: "auto" }, instruction), h("small", {}, `${name || "episode"} (id ${run_id.slice(0, 8)}) · ${state}`, none_right && h("b", { class: "danger" }, " · a step has “None is right”"))),
    h("button", { click: () => take({ run_id }) }, unlabelled ? "Label" : "Reopen"),
  );
}

export function showAudits(summary) {
  if (!summary) return;
  setText($("audit-count"), `${summary.waiting} to label, ${summary.done} done`);
  $("audit-next").disabled = !summary.next;
  reconcile($("audit-rows"), summary.listed, (one) => JSON.stringify(one), row);
}

// Whether the key was one of ours. Enter saves also after a click on a candidate, which it would otherwise unmark.
export function pressOnAudit(key, target) {
  if (key === "Escape") closeAudit();
  else if (key === "Enter" && (!target.matches("button, summary") || target.matches("#audit .candidate"))) picked.size && save([...picked]);
  else if (/^[1-9]$/.test(key)) $("audit").querySelectorAll(".candidate")[key - 1]?.click();
  else return false;
  return true;
}

$("audit-next").addEventListener("click", () => take({ skip: (skipped = []) }));
addEventListener("pagehide", closeAudit);
setInterval(() => episode && post("take_audit", { run_id: episode.run_id, operator: holder }), RENEW);
