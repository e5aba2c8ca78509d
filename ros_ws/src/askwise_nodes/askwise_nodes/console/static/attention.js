// Getting a person to look: banners, the tab's title, a sound, a notification, and bringing a new request into view.

import { notify } from "./api.js";
import { inView, unsettle } from "./cards.js";
import { $, counted, h, keep, recall, reconcile, robotTitle, sentence, setText, when } from "./elements.js";

const HAVE_CARDS = ["waiting", "paused", "failed", "ended", "absent"];
const PASSING = ["trip_lost", "clock", "lost"]; // nothing on the robot ends these, so a person may put them away
let known = new Set();
let dismissed = recall("alarms-seen", []);
let audio, notification;

// A browser keeps a page silent until someone has touched it.
function wakeAudio() {
  if (!$("sound").checked) return ($("unmute").hidden = true);
  audio ??= new AudioContext();
  audio.onstatechange = () => ($("unmute").hidden = audio.state === "running" || !$("sound").checked);
  audio.onstatechange();
  audio.resume();
}

function chime() {
  wakeAudio();
  [660, 880].forEach((frequency, position) => {
    const [tone, volume] = [new OscillatorNode(audio, { frequency }), new GainNode(audio, { gain: 0.15 })];
    const start = audio.currentTime + 0.15 * position;
    volume.gain.setTargetAtTime(0, start, 0.08);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.4);
  });
}

function refuseNotifications() {
  $("notify").checked = false;
  keep("notify", false);
  notify("the browser allows no notifications from this page. They need your permission, and localhost or HTTPS. On a phone, use the webhook.");
}

// The console names a robot by its namespace, which says nothing where there is only one.
const named = ({ robot, text }) => (robot && text.startsWith(robot) ? robotTitle(robot) + text.slice(robot.length) : text);

function popUp(call) {
  const title = call.event === "waiting" ? `${robotTitle(call.robot)} needs help` : named(call);
  try {
    notification = new Notification(title, { body: call.details.instruction ?? call.details.reason ?? "", tag: "askwise", renotify: true });
    notification.onclick = () => window.focus();
  } catch {
    refuseNotifications();
  }
}

function banner(call) {
  const { reason, instruction, started } = call.details;
  function dismiss() {
    dismissed = [...dismissed, call.key];
    keep("alarms-seen", dismissed);
    element.remove();
  }
  const trip = instruction && [" The trip was ", h("q", { dir: "auto" }, instruction), started && ` (${when(1000 * started)})`];
  const element = h(
    "div",
    { class: "banner alarm" },
    h("p", {}, h("b", {}, named(call)), reason && ` ${sentence(reason)}`, trip),
    PASSING.includes(call.event) && h("button", { class: "small", click: dismiss }, "Dismiss"),
  );
  return element;
}

export function showAlarms({ calls, webhook_fault }) {
  const lasting = dismissed.filter((key) => calls.some((call) => call.key === key));
  if (lasting.length < dismissed.length) keep("alarms-seen", (dismissed = lasting));
  const shown = calls.filter(({ event, key }) => !HAVE_CARDS.includes(event) && !dismissed.includes(key));
  if (webhook_fault) shown.push({ text: "Nobody is being called.", details: { reason: webhook_fault } });
  reconcile($("alarms"), shown, (call) => JSON.stringify([named(call), call]), banner);
}

export function bringIntoView(card) {
  if (card === $("stage").querySelector("article")) scrollTo(0, 0);
  else card.scrollIntoView({ block: "start" });
  unsettle(card); // a finger may already be on its way to what was there
}

// A button that leads to the oldest request, while no request is in view.
export function showSummons() {
  const cards = [...$("requests").children];
  $("summons").hidden = !cards.length || cards.some(inView);
  setText($("summons"), `${counted(cards.length, "robot")} waiting: show`);
}

// `busy` says that the person is typing or labelling, so that the page must stay where it is.
export function alertTo({ requests, calls: all }, busy) {
  const calls = all.filter(({ event, key }) => event !== "absent" && !dismissed.includes(key));
  const fresh = calls.filter(({ key }) => !known.has(key));
  const cards = [...$("stage").querySelectorAll(".request, .trip, .ending")];
  const newCard = cards[0] && !known.has(cards[0].key) && cards[0];
  const answering = [...$("requests").children].some((card) => known.has(card.key) && inView(card));
  known = new Set([...calls, ...cards].map(({ key }) => key));
  const open = calls.filter(({ event }) => event !== "failed").length;
  document.title = `${open ? `(${open}) ${requests.length ? "Help wanted" : "Needs you"} · ` : ""}Askwise console`;
  if (!calls.length) notification?.close();
  if (fresh.length && $("sound").checked) chime();
  if (fresh.length && $("notify").checked && !document.hasFocus()) popUp(fresh[0]);
  if (newCard && !busy && !answering && !$("now").hidden && scrollY > 0) bringIntoView(newCard);
  showSummons();
}

$("sound").checked = recall("sound", false);
$("notify").checked = recall("notify", false);
if ($("notify").checked && window.Notification?.permission !== "granted") refuseNotifications();
wakeAudio();
for (const kind of ["click", "keydown"]) document.addEventListener(kind, wakeAudio);
$("unmute").addEventListener("click", chime);
$("sound").addEventListener("change", ({ target }) => {
  keep("sound", target.checked);
  if (target.checked) chime();
});
$("notify").addEventListener("change", async ({ target }) => {
  if (target.checked && (await window.Notification?.requestPermission()) !== "granted") refuseNotifications();
  keep("notify", target.checked);
});
