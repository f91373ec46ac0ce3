// Text objects, mrkdwn and rich text.
import { formatDate } from "./dates.js";
import { h } from "./dom.js";
import { seen } from "./link.js";

const MARKUP = new RegExp(
  [
    /```\n?(?<fenced>[^]+?)\n?```\n?/,
    /`(?<code>[^`\n]+)`/,
    /^(?<quote>(?:(?:>|&gt;).*\n?)+)/,
    /<(?<target>[^<>|\n]+)(?:\|(?<label>[^<>]*))?>/,
    /(?<!\w)(?<mark>[*_~])(?!\s)(?<marked>(?:<[^<>]*>|`[^`\n]*`|[^\n<`])+?)\k<mark>(?!\w)/,
  ].map((part) => part.source).join("|"),
  "gm",
);
const MARKS = { "*": "b", _: "i", "~": "s" };
const STYLES = { code: "code", bold: "b", italic: "i", strike: "s" };

const unescape = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
const mention = (text, loud) => h("span", { class: loud ? "mention loud" : "mention" }, text);
const named = (list, id) => list.find((each) => each.id === id)?.name ?? id;
const user = (id) => mention(`@${named(seen.users, id)}`, id === seen.user);
const group = (id) => mention(`@${seen.groups[id] ?? id}`);
const channel = (id) => h("a", { class: "mention", href: `#${id}` }, `#${named(seen.channels, id)}`);

function link(url, label) {
  const safe = /^(https?|mailto):/i.test(url);
  return safe ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, label || url) : label || url;
}

function reference(target, label) {
  const [kind, ...parts] = target.split("^");
  if (kind === "!date") return formatDate(Number(parts[0]), parts[1] ?? "", label);
  if (kind === "!subteam") return group(parts[0]);
  if (kind[0] === "!") return mention(`@${kind.slice(1)}`, true);
  if (kind[0] === "@") return user(kind.slice(1));
  if (kind[0] === "#") return channel(kind.slice(1));
  return link(target, label);
}

export function mrkdwn(text) {
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(MARKUP)) {
    const { fenced, code, quote, target, label, mark, marked } = match.groups;
    nodes.push(unescape(text.slice(done, match.index)));
    if (fenced) nodes.push(h("pre", {}, unescape(fenced)));
    else if (code) nodes.push(h("code", {}, unescape(code)));
    else if (quote) nodes.push(h("blockquote", {}, mrkdwn(quote.replace(/^(>|&gt;)+ ?/gm, "").trimEnd())));
    else if (target) nodes.push(reference(unescape(target), unescape(label ?? "")));
    else nodes.push(h(MARKS[mark], {}, mrkdwn(marked)));
    done = match.index + match[0].length;
  }
  return [...nodes, unescape(text.slice(done))];
}

export const textObject = (text) => (text.type === "mrkdwn" ? mrkdwn(text.text) : text.text);

const INLINE = {
  text: (e) => e.text,
  link: (e) => link(e.url, e.text),
  user: (e) => user(e.user_id),
  usergroup: (e) => group(e.usergroup_id),
  channel: (e) => channel(e.channel_id),
  broadcast: (e) => mention(`@${e.range}`, true),
  emoji: (e) => `:${e.name}:`,
  date: (e) => formatDate(e.timestamp, e.format, e.fallback),
};

function inline(element) {
  const tags = Object.keys(STYLES).filter((style) => element.style?.[style]);
  return tags.reduce((node, style) => h(STYLES[style], {}, node), INLINE[element.type](element));
}

const diffLines = (text) =>
  text.split(/(?<=\n)/).map((line) => h("span", { class: { "+": "added", "-": "removed" }[line[0]] }, line));

export function richText(part) {
  if (part.type !== "rich_text_list") {
    const tag = { rich_text_preformatted: "pre", rich_text_quote: "blockquote" }[part.type] ?? "div";
    if (part.language === "diff") return h(tag, {}, diffLines(part.elements.map((each) => each.text).join("")));
    return h(tag, {}, part.elements.map(inline));
  }
  const items = part.elements.map((item) => h("li", {}, richText(item)));
  const list = part.style === "ordered" ? h("ol", { start: (part.offset ?? 0) + 1 }, items) : h("ul", {}, items);
  list.style.marginLeft = `${(part.indent ?? 0) * 24}px`;
  return list;
}
