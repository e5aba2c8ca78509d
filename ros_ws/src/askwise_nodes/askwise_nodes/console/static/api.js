// The connection to the console node.

import { $ } from "./elements.js";

const SILENCE = 5000; // the server speaks every second
// The navigator takes a repeat of the winning answer for a retry, so two pages must never share a name.
const page = crypto.getRandomValues(new Uint16Array(1))[0].toString(16).padStart(4, "0");
export const operator = () => `${$("name").value.trim() || "operator"} (${page})`;

let fading;
export function notify(text) {
  clearTimeout(fading);
  Object.assign($("notice"), { hidden: !text, textContent: text.charAt(0).toUpperCase() + text.slice(1) });
  fading = setTimeout(() => ($("notice").hidden = true), 10000);
}

// The reply, or null once the operator has been told why there is none.
export async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(15000), ...(body && post) });
    const reply = await response.json();
    if (!response.ok) notify(reply.error);
    else if (body) notify("");
    return response.ok ? reply : null;
  } catch {
    notify("The console did not reply. Check whether the robot acted before you try again.");
    return null;
  }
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
