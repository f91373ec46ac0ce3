// A scrolling list of messages: a channel or a thread.
import { drawBlocks } from "./blocks.js";
import { formatDate } from "./dates.js";
import { h, keepingPlace, redraw } from "./dom.js";
import { seen } from "./link.js";
import { mrkdwn } from "./text.js";

function content(message, replies, openThread) {
  const label = `${replies} ${replies === 1 ? "reply" : "replies"}`;
  return [
    message.only_for && h("small", { class: "private" }, "Only visible to you"),
    h("div", { class: "avatar", "aria-hidden": "true" }, "a"),
    h("div", { class: "body" },
      h("header", {},
        h("b", {}, "asklater"),
        h("span", { class: "badge" }, "APP"),
        h("small", {}, formatDate(Number(message.ts), "{time}"))),
      message.blocks.length ? drawBlocks(message) : h("div", { class: "block prose" }, mrkdwn(message.text)),
      replies && h("button", { class: "replies", onclick: () => openThread(message.ts) }, label)),
  ];
}

export class MessageList {
  #nodes = new Map();
  #place;
  follow = false; // whether to show the next message even if the reader has scrolled away

  constructor(scroller, unseenButton, openThread) {
    Object.assign(this, { scroller, unseenButton, openThread });
    scroller.onscroll = () => (unseenButton.hidden ||= this.#atEnd());
    unseenButton.onclick = () => this.show();
  }

  // `place` names what is shown. A new one opens at its message number `start`.
  draw(place, messages, start) {
    const opened = place !== this.#place;
    if (opened) this.#nodes.clear();
    this.#place = place;
    const following = this.follow || this.#atEnd();
    const arrived = messages.find((message) => !this.#nodes.has(message.ts));
    keepingPlace(this.scroller, () => this.#update(messages));
    if (opened) this.show(messages.at(start)?.ts);
    else if (arrived && following) this.show(arrived.ts);
    else if (arrived) this.unseenButton.hidden = false;
  }

  show(ts = [...this.#nodes.keys()].at(-1)) {
    this.follow = false;
    this.unseenButton.hidden = true;
    const top = (node) => node.getBoundingClientRect().top;
    if (this.#nodes.has(ts)) this.scroller.scrollTop += top(this.#nodes.get(ts)) - top(this.scroller);
  }

  #update(messages) {
    const node = (ts) => this.#nodes.get(ts) ?? h("article", { class: "message", "data-key": ts });
    this.#nodes = new Map(messages.map(({ ts }) => [ts, node(ts)]));
    for (const old of [...this.scroller.children]) if (this.#nodes.get(old.dataset.key) !== old) old.remove();
    messages.forEach((message, index) => {
      const article = this.#nodes.get(message.ts);
      const replies = this.openThread ? seen.messages.filter((m) => m.thread_ts === message.ts && !m.only_for).length : 0;
      const sources = [message, replies, seen.users, seen.groups, new Date(seen.now * 1000).toDateString()];
      redraw(article, sources, () => content(message, replies, this.openThread));
      if (!article.isConnected) this.scroller.insertBefore(article, this.scroller.children[index] ?? null);
    });
  }

  #atEnd() {
    return this.scroller.scrollHeight - this.scroller.scrollTop - this.scroller.clientHeight < 24;
  }
}
