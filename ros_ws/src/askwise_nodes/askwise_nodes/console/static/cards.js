// Guards for the cards that can move a robot or judge a trip. Nothing acts on a card that a person has not had time to see.

const SETTLE = 500; // a click or key that comes sooner after a card appears or moves was meant for another
const ALL = ".request, .trip, .ending";
let online = false;

export const cardOf = (element) => element.closest(ALL);

// A button that is `disabled` would lose the focus, so it is only marked. Its own `held` keeps it so.
export function enable(card) {
  card.ready = online && !card.busy && performance.now() >= card.settled;
  card.classList.toggle("ready", card.ready);
  for (const button of card.querySelectorAll("button")) button.ariaDisabled = card.ready && !button.held ? null : "true";
}

document.addEventListener(
  "click",
  (event) => {
    if (!event.target.closest("button[aria-disabled]")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

export function unsettle(card) {
  card.settled = performance.now() + SETTLE;
  enable(card);
  setTimeout(() => enable(card), SETTLE + 20);
}

// Runs `action`, with the card disabled meanwhile. If that gives something and `once` is set, it stays so.
export async function act(card, action, once = false) {
  if (card.busy || !online) return;
  card.busy = true;
  enable(card);
  card.busy = Boolean(await action()) && once;
  enable(card);
}

export function inView(card) {
  const { top, bottom, height } = card.getBoundingClientRect();
  return height > 0 && Math.min(bottom, innerHeight) - Math.max(top, 0) >= Math.min(height, innerHeight) / 2;
}

// The card that keys go to: the one with the focus, or else the first in view.
export function keyed() {
  const cards = [...document.querySelectorAll(ALL)].filter((card) => card.press && inView(card));
  return cards.find((card) => card.contains(document.activeElement)) ?? cards[0];
}

export function frameKeyed() {
  const chosen = keyed();
  for (const card of document.querySelectorAll(ALL)) card.classList.toggle("keyed", card === chosen);
}

// Call it after every change to the page.
export function guardCards(connected) {
  online = connected;
  for (const card of document.querySelectorAll(ALL)) {
    const box = card.getBoundingClientRect();
    const top = Math.round(box.top + scrollY);
    if (card.settled === undefined || (box.height && Math.abs(card.top - top) >= 30)) unsettle(card);
    card.top = box.height ? top : undefined;
    enable(card);
  }
}
