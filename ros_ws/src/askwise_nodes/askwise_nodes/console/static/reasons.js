// The concept model's account of a request, with controls that correct it.

import { call } from "./api.js";
import { h, reconcile, setText } from "./elements.js";

const percent = (share) => `${Math.round(100 * share)}%`;
const number = (value) => String(Number(value.toPrecision(3)));

// `correct` takes the new value, or null to go back to the model's.
function concept({ name, binary }, correct) {
  const toggle = (value, text) =>
    h("button", { "data-value": value, click: ({ target }) => correct(target.ariaPressed === "true" ? null : value) }, text);
  const field = h("input", {
    type: "number",
    step: "any",
    placeholder: "correct it",
    "aria-label": `Correct ${name}`,
    change: ({ target }) => correct(Number.isFinite(target.valueAsNumber) ? target.valueAsNumber : null),
  });
  return h(
    "div",
    { class: "concept", role: "group", "aria-label": name },
    h("span", {}, h("b", {}, name.replaceAll("_", " ")), h("small")),
    binary ? [toggle(1, "Yes"), toggle(0, "No")] : field,
  );
}

export const reasons = () =>
  h(
    "section",
    { class: "reasons", hidden: true, "aria-label": "The concept model's reasoning" },
    h("p", { class: "verdict", role: "status" }),
    h("div", { class: "concepts" }),
    h("code", { class: "formula" }),
    h("small", { class: "caveat" }, "An opaque network picks the expert. A correction moves no robot."),
  );

export function showReasons(panel, { robot, id, explanation }) {
  panel.hidden = !explanation;
  if (!explanation) return;
  const { concepts, expert, formula, formula_of, result, result_of, uncorrected, label, message, revision } = explanation;
  if (panel.revision !== revision) {
    const corrected = concepts.filter(({ corrected }) => corrected).map(({ name, value }) => [name, value]);
    Object.assign(panel, { revision, corrections: Object.fromEntries(corrected) });
  }
  // Kept here, so that a second click builds on the first before its result is back.
  async function correct(name, value) {
    const { [name]: _, ...others } = panel.corrections;
    panel.corrections = value === null ? others : { ...others, [name]: value };
    if (!(await call("correct", { robot, request_id: id, corrections: panel.corrections }))) panel.revision = null;
  }
  const write = label ? percent : number;
  const before = concepts.some(({ corrected }) => corrected) && uncorrected !== null;
  setText(
    panel.querySelector(".verdict"),
    result === null
      ? `The concept model has no result: ${message}`
      : `Concept model: ${result_of} is ${write(result)}${before ? `, and was ${write(uncorrected)} uncorrected` : ""}.`,
  );
  setText(panel.querySelector(".formula"), formula && `Expert ${expert}: ${formula_of} = ${formula}`);
  panel.querySelector(".caveat").hidden = !formula;
  const build = (one) => concept(one, (value) => correct(one.name, value));
  reconcile(panel.querySelector(".concepts"), concepts, ({ name }) => name, build).forEach((row, position) => {
    const { binary, predicted, value, corrected, used } = concepts[position];
    row.classList.toggle("corrected", corrected);
    setText(row.querySelector("small"), `${(binary ? percent : number)(predicted)}${used ? "" : ", not used"}`);
    for (const button of row.querySelectorAll("button"))
      button.setAttribute("aria-pressed", String(corrected && value === Number(button.dataset.value)));
    const field = row.querySelector("input");
    if (field && field !== document.activeElement) field.value = corrected ? value : "";
  });
}
