// Labelling the steps of audited episodes.

import { call, operator } from "./api.js";
import { $, choice, h, picture, setText, soFar } from "./elements.js";

let summary, episode, position, picked;
let saving = false;

function open(at) {
  position = at;
  picked = new Set(episode.steps[at].teacher);
  draw();
  $("audit").firstElementChild.focus();
}

function openUnlabelled(otherwise) {
  const unlabelled = episode.steps.findIndex((step) => step.teacher === null);
  open(unlabelled < 0 ? otherwise : unlabelled);
}

function toggle({ index }) {
  if (!picked.delete(index)) picked.add(index);
  const onButton = document.activeElement.matches(".candidate");
  draw();
  (onButton ? $("audit").querySelector(`[data-index="${index}"]`) : $("audit").firstElementChild).focus();
}

async function save(teacher) {
  if (saving) return;
  saving = true;
  const { observation_id } = episode.steps[position];
  const saved = await call("label", { run_id: episode.run_id, observation_id, teacher, operator: operator() });
  saving = false;
  if (!saved) return;
  episode = saved;
  openUnlabelled(position);
}

function draw() {
  const { steps, instruction } = episode;
  const step = steps[position];
  const pill = ({ teacher }, at) =>
    h("button", { "aria-current": at === position && "step", click: () => open(at) }, `Step ${at + 1}${teacher ? " ✓" : ""}`);
  const done = steps.every(({ teacher }) => teacher);
  $("audit").replaceChildren(
    h(
      "div",
      { tabindex: -1, keydown: (event) => event.key === "Enter" && event.target === event.currentTarget && picked.size && save([...picked]) },
      h("p", { class: "instruction", dir: "auto" }, instruction),
      h("div", { class: "pills" }, steps.map(pill)),
      soFar(steps.slice(0, position).map(({ action }) => action)),
      h("p", { role: "status" }, done ? "Every step is labelled. You can still correct one." : "Mark every action that is right here."),
      step.picture && picture(step.picture, { class: "view", alt: "The forward view" }),
      choice(step.candidates, { marked: ({ index }) => picked.has(index), choose: toggle, toggles: true }),
      h(
        "div",
        { class: "row" },
        h("button", { class: "primary", disabled: !picked.size, click: () => save([...picked]) }, "Save the label"),
        h("button", { click: () => save([]) }, step.teacher?.length === 0 ? "None is right ✓" : "None is right"),
      ),
    ),
  );
}

export function showAudits(latest) {
  summary = latest;
  $("audits").hidden = !latest;
  if (!latest) return;
  setText($("audit-count"), `${latest.waiting} to label, ${latest.done} done`);
  $("audit-next").disabled = !latest.next;
}

export function pressOnAudit(key) {
  $("audit").querySelectorAll(".candidate")[key - 1]?.click();
}

$("audit-next").addEventListener("click", async () => {
  const oldest = await call(`audits/${encodeURIComponent(summary.next)}`);
  if (!oldest) return;
  episode = oldest;
  openUnlabelled(0);
});
