// The concept model's account of a request, with controls that correct it.

import { call, notify } from "./api.js";
import { h, percent, reconcile, setText } from "./elements.js";

const number = (value) => String(Number(value.toPrecision(3)));

// As people type numbers: 0.5, 0,5 or 50%. It gives null for none, and undefined once it has said what is wrong.
function typedNumber(text) {
  if (!text) return null;
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) return notify(`${text} could be ${text.replace(",", "")} or ${text.replace(",", ".")}. Type one of those.`);
  const [, digits, share] = text.match(/^([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?) ?(%?)$/i) ?? [];
  const value = Number(digits?.replace(",", ".")) / (share ? 100 : 1);
  return Number.isFinite(value) ? value : notify(`“${text}” is not a number. Type one such as 0.5.`);
}

// `result_of` is a target's name, or has the form "P(target = class)".
function subject(result_of) {
  const [, target, name] = result_of.match(/^P\((.*) = (.*)\)$/) ?? [];
  if (target === "wrong" && name === "yes") return "the chance that the robot's first choice is wrong";
  return target ? `the chance that ${target} is “${name}”` : result_of;
}

// `correct` takes the new value, or null to go back to the model's.
function concept({ name, binary }, correct) {
  const toggle = (value, text) =>
    h("button", { "data-value": value, click: ({ target }) => correct(target.ariaPressed === "true" ? null : value) }, text);
  const field = h("input", {
    inputmode: "decimal",
    placeholder: "correct it",
    "aria-label": `Correct ${name}`,
    keydown: ({ key, target }) => key === "Enter" && target.blur(), // so that the number keys answer again
    change: ({ target }) => {
      const value = typedNumber(target.value.trim());
      if (value !== undefined) correct(value);
    },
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
    h("small", {}, "It works that out from these guesses, which you can correct."),
    h("div", { class: "concepts" }),
    h("code", { class: "formula" }),
    h("small", { class: "caveat" }, "An opaque network picks the expert. A correction moves no robot."),
  );

export function showReasons(panel, { robot, id, explanation }) {
  panel.hidden = !explanation;
  if (!explanation) return;
  const { concepts, expert, formula, formula_of, result, result_of, uncorrected, label, message } = explanation;
  const correct = (name, value) => call("correct", { robot, request_id: id, corrections: { [name]: value } });
  const write = label ? percent : number;
  const before = concepts.some(({ corrected }) => corrected) && uncorrected !== null;
  setText(
    panel.querySelector(".verdict"),
    result === null
      ? `The concept model has no result: ${message}`
      : `By the concept model, ${subject(result_of)} is ${write(result)}${before ? `, and was ${write(uncorrected)} uncorrected` : ""}.`,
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
