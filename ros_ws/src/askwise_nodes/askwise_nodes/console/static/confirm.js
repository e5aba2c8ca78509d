// The second question before anything that moves, pauses or ends a trip.

import { $, enterKey } from "./elements.js";

const READ = 500; // a click or key that comes sooner is the rest of the one that opened it
const dialog = $("confirm");
let answer = () => {};
let timer;

export const confirming = () => dialog.open;

function close(yes) {
  dialog.close();
  answer(yes);
}

// Whether the person said yes.
export function confirmed(question, yes) {
  answer(false);
  $("confirm-question").textContent = question;
  $("confirm-yes").replaceChildren(yes, " ", enterKey());
  $("confirm-yes").ariaDisabled = "true";
  clearTimeout(timer);
  timer = setTimeout(() => ($("confirm-yes").ariaDisabled = null), READ);
  dialog.showModal();
  $("confirm-yes").focus();
  return new Promise((resolve) => (answer = resolve));
}

$("confirm-yes").addEventListener("click", () => $("confirm-yes").ariaDisabled || close(true));
$("confirm-no").addEventListener("click", () => close(false));
dialog.addEventListener("cancel", () => answer(false));
// Someone who goes on typing did not mean to ask for this.
dialog.addEventListener("keydown", (event) => {
  if (event.repeat) event.preventDefault();
  else if (event.key.length === 1) {
    event.preventDefault();
    close(false);
  }
});
