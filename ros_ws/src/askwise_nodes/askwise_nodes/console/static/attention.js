// Getting a person to look: the tab's title, a sound, a notification, and bringing a new request into view.

import { notify } from "./api.js";
import { inView, unsettle } from "./cards.js";
import { $, counted, keep, recall, robotTitle, setText } from "./elements.js";

let known = new Set();
let audio, notification;

function chime() {
  audio ??= new AudioContext();
  audio.resume(); // a browser stays silent until the page has been touched
  [660, 880].forEach((frequency, position) => {
    const [tone, volume] = [new OscillatorNode(audio, { frequency }), new GainNode(audio, { gain: 0.15 })];
    const start = audio.currentTime + 0.15 * position;
    volume.gain.setTargetAtTime(0, start, 0.08);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.4);
  });
}

function popUp({ robot, instruction }) {
  try {
    notification = new Notification(`${robotTitle(robot)} needs help`, { body: instruction, tag: "askwise", renotify: true });
    notification.onclick = () => window.focus();
  } catch {
    // A phone's browser has notifications only for installed pages.
  }
}

export function bringIntoView(card) {
  card.scrollIntoView({ block: "start" });
  unsettle(card); // a finger may already be on its way to what was there
}

// A button that leads to the oldest request, while no request is in view.
export function showSummons() {
  const cards = [...$("requests").children];
  $("summons").hidden = !cards.length || cards.some(inView);
  setText($("summons"), `${counted(cards.length, "robot")} waiting: show`);
}

// `busy` says that the person is typing or labelling, so that the page must stay where it is.
export function alertTo(requests, busy) {
  const fresh = requests.filter(({ id }) => !known.has(id));
  const ending = $("endings").querySelector(".ending:not(.earlier)");
  const newCard = fresh.length ? $("requests").firstElementChild : !requests.length && ending && !known.has(ending.key) && ending;
  known = new Set([...requests.map(({ id }) => id), ending?.key]);
  document.title = `${requests.length ? `(${requests.length}) Help wanted · ` : ""}Askwise console`;
  if (!requests.length) notification?.close();
  if (fresh.length && $("sound").checked) chime();
  if (fresh.length && $("notify").checked && !document.hasFocus()) popUp(fresh[0]);
  const answering = [...$("requests").children].some((card) => !fresh.includes(card.request) && inView(card));
  if (newCard && !busy && !answering && (!inView(newCard) || newCard.getBoundingClientRect().top < 0)) bringIntoView(newCard);
  showSummons();
}

$("sound").checked = recall("sound", false);
$("notify").checked = recall("notify", false) && window.Notification?.permission === "granted";
$("sound").addEventListener("change", ({ target }) => {
  keep("sound", target.checked);
  if (target.checked) chime();
});
$("notify").addEventListener("change", async ({ target }) => {
  if (target.checked && (await window.Notification?.requestPermission()) !== "granted") {
    target.checked = false;
    notify("the browser allows no notifications from this page. They need your permission, and localhost or HTTPS.");
  }
  keep("notify", target.checked);
});
