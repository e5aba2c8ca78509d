// The connection to the console node.

import { $, capital } from "./elements.js";

const SILENCE = 5000; // the server speaks every second
// The navigator takes a repeat of the winning answer for a retry, so two pages must never share a name.
const page = crypto.getRandomValues(new Uint16Array(1))[0].toString(16).padStart(4, "0");
export const operator = () => `${$("name").value.trim() || "operator"} (${page})`;

let fading;
export function notify(text) {
  clearTimeout(fading);
  Object.assign($("notice"), { hidden: !text, textContent: capital(text) });
  fading = setTimeout(() => ($("notice").hidden = true), 10000);
}

// The reply, which holds `error` if the console or the robot refused. With no `body` it is a GET.
export async function post(path, body, options) {
  const sent = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    return await (await fetch(`api/${path}`, { signal: AbortSignal.timeout(15000), ...(body && sent), ...options })).json();
  } catch {
    return { error: "the console did not reply. Check whether the robot acted before you try again." };
  }
}

// The reply, or null once the operator has been told why there is none.
export async function call(path, body) {
  if (body) notify(""); // before the request, since a notice of what it caused can arrive sooner than its reply
  const reply = await post(path, body);
  if (reply.error) notify(reply.error.replace(/ \([0-9a-f]{4}\)/, "")); // less the mark of another operator's page
  return reply.error ? null : reply;
}

// Calls `show` with every state, and `lost` with whether the token is what is missing. It never gives up.
export function follow(show, lost) {
  let source, timer;
  const after = (delay, then) => {
    clearTimeout(timer);
    timer = setTimeout(then, delay);
  };
  async function drop() {
    source.close();
    clearTimeout(timer);
    lost(false);
    const probe = await fetch("api/state", { signal: AbortSignal.timeout(SILENCE) }).catch(() => null);
    if (probe?.status === 401) lost(true);
    else after(1000, connect);
  }
  function connect() {
    source?.close();
    source = new EventSource("api/events");
    source.onerror = drop;
    source.onmessage = (event) => {
      after(SILENCE, drop);
      show(JSON.parse(event.data));
    };
    after(SILENCE, drop);
  }
  connect();
  return connect;
}
