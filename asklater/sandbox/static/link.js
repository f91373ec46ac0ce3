// The page's link to the sandbox: what the chosen person sees, and what they do.
import { h } from "./dom.js";

export const seen = { user: null, users: [], groups: {}, channels: [], messages: [], modals: [], home: null };

let socket;

export function watch(user, onChange) {
  socket?.close();
  const mine = (socket = new WebSocket(`ws://${location.host}/page/live?${new URLSearchParams({ user })}`));
  mine.onmessage = (event) => {
    Object.assign(seen, JSON.parse(event.data), { online: true });
    onChange();
  };
  mine.onclose = () => {
    if (socket !== mine) return;
    seen.online = false;
    onChange();
    setTimeout(() => socket === mine && watch(user, onChange), 1000);
  };
}

export async function act(action, details = {}) {
  const request = { method: "POST", body: JSON.stringify({ user: seen.user, ...details }) };
  const { error } = await fetch(`/page/${action}`, request)
    .then((response) => response.json())
    .catch(() => ({ error: "The sandbox isn't answering." }));
  if (error) warn(error);
}

export function warn(text) {
  document.querySelector(".toast")?.remove();
  const toast = h("div", { class: "toast", role: "alert", popover: "manual" }, text);
  (document.querySelector("dialog[open]") ?? document.body).append(toast);
  toast.showPopover();
  setTimeout(() => toast.remove(), 6000);
}
