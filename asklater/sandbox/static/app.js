// The page's frame. The address holds who you are (?user=ID) and where (#CHANNEL, #CHANNEL/THREAD or #home).
import { drawBlocks } from "./blocks.js";
import { $, h, keepingPlace, redraw } from "./dom.js";
import { act, seen, warn, watch } from "./link.js";
import { MessageList } from "./messages.js";
import { drawModal } from "./modal.js";

const go = (...parts) => (location.hash = parts.join("/"));
const isDirect = (channel) => channel.id.startsWith("D");
const sign = (channel) => (isDirect(channel) ? "@" : "#");
const name = (channel) => (isDirect(channel) ? "asklater" : channel.name);

const channelList = new MessageList($("messages"), $("unseen"), (ts) => go(where().channel.id, ts));
const threadList = new MessageList($("replies"), $("unseen-reply"));
let homeOpenFor = null;

function where() {
  const [id, thread] = location.hash.slice(1).split("/");
  return { atHome: id === "home", channel: seen.channels.find((c) => c.id === id) ?? seen.channels[0], thread };
}

// Replies outlive their parent, and stay reachable through a stand-in for it.
function messagesIn(channel) {
  const found = new Map(seen.messages.filter((m) => m.channel === channel?.id).map((m) => [m.ts, m]));
  for (const { thread_ts: ts } of found.values()) {
    if (ts && !found.has(ts)) found.set(ts, { ts, text: "_This message was deleted._", blocks: [] });
  }
  return [...found.values()].sort((a, b) => a.ts.localeCompare(b.ts));
}

function drawFrame(atHome, channel) {
  redraw($("user"), seen.users, () => seen.users.map((user) => h("option", { value: user.id }, user.name)));
  $("user").value = seen.user;
  const current = atHome ? null : channel?.id;
  const entry = (c) =>
    h("button", { "aria-current": c.id === current && "page", onclick: () => go(c.id) },
      h("i", { "aria-hidden": "true" }, sign(c)), name(c));
  redraw($("channels"), [seen.channels, current], () => seen.channels.filter((c) => !isDirect(c)).map(entry));
  redraw($("direct"), [seen.channels, current], () => seen.channels.filter(isDirect).map(entry));
  $("open-home").ariaCurrent = atHome ? "page" : null;
  $("title").textContent = atHome ? "Home" : channel ? `${sign(channel)} ${name(channel)}${channel.archived ? " (archived)" : ""}` : "";
  const trouble = !seen.online ? "The sandbox has stopped" : !seen.connections && "The app isn't connected";
  $("status").textContent = trouble || "";
  $("home").hidden = !atHome;
  $("messages").hidden = $("composer").hidden = atHome;
}

function draw() {
  const { atHome, channel, thread } = where();
  drawFrame(atHome, channel);
  const messages = atHome ? [] : messagesIn(channel);
  const inThread = messages.filter((m) => thread && [m.ts, m.thread_ts].includes(thread));
  // Opening a thread narrows the channel, which rewraps its text.
  keepingPlace($("messages"), () => ($("thread").hidden = !inThread.length));
  channelList.draw(atHome ? "home" : channel?.id, messages.filter((m) => !m.thread_ts), -1);
  threadList.draw(thread, inThread, 1);
  keepingPlace($("home"), () => redraw($("home"), seen.home, () => (seen.home ? drawBlocks(seen.home) : [])));
  drawModal();
  const visitor = atHome && seen.connections ? seen.user : null;
  if (visitor && visitor !== homeOpenFor) act("home");
  homeOpenFor = visitor;
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  const typed = $("command").value.trim().match(/^\/escalations(?:\s+(.*))?$/);
  if (!$("command").value.trim()) return;
  if (!typed) return warn("The sandbox takes one command: /escalations");
  $("command").value = "";
  channelList.follow = true;
  act("command", { text: typed[1] ?? "", channel: where().channel?.id ?? null });
};
$("user").onchange = ({ target: { value: user } }) => {
  history.replaceState(null, "", `?${new URLSearchParams({ user })}${location.hash}`);
  seen.user = user; // a click before the next update is already theirs
  watch(user, draw);
};
$("open-home").onclick = () => go("home");
$("close-thread").onclick = () => go(where().channel.id);
onhashchange = draw;
watch(new URLSearchParams(location.search).get("user") ?? "", draw);
