// Draws the blocks of a message or a view, and remembers what is typed into them.
import { CONTROLS, initialValue } from "./controls.js";
import { h } from "./dom.js";
import { act } from "./link.js";
import { confirmed } from "./popups.js";
import { richText, textObject } from "./text.js";

const drafts = new Map();

const blocksOf = (surface) => surface.blocks ?? surface.raw.blocks;
const blockId = (block, index) => block.block_id ?? `=${index}`; // as the server makes them up
const surfaceId = (surface) => surface.id ?? surface.ts;

// As in Slack, a draft outlives an update while its ids stay the same.
const draftKey = (surface, id, element) =>
  JSON.stringify([surfaceId(surface), id, element.action_id, element.type, element.options]);

export function typedInto(surface) {
  const entries = blocksOf(surface).flatMap((block, index) => {
    const id = blockId(block, index);
    const elements = block.type === "actions" ? block.elements : [block.element ?? block.accessory ?? {}];
    return elements.map((e) => [id, drafts.get(draftKey(surface, id, e))]).filter(([, value]) => value !== undefined);
  });
  return Object.fromEntries(entries);
}

function control(surface, block, index, element, place, attributes = {}) {
  const id = blockId(block, index);
  const key = draftKey(surface, id, element);
  const holdsValue = !["button", "overflow"].includes(element.type);
  const change = async (option) => {
    if (holdsValue) drafts.set(key, option);
    const isTyping = element.type.endsWith("_input");
    if (block.type === "input" && (isTyping || !block.dispatch_action)) return;
    if (!(await confirmed(element.confirm))) return;
    await act("click", { surface, block: index, element: place, option, values: typedInto(surface) });
  };
  const value = drafts.get(key) ?? surface.typed?.[id] ?? initialValue(element);
  const domId = encodeURIComponent(`${surfaceId(surface)}/${id}/${place}`);
  return CONTROLS[element.type](element, value, change, { id: domId, ...attributes });
}

function input(block, draw, error, id) {
  const field = draw(block.element, 0, {
    "aria-label": block.label.text,
    "aria-invalid": error && "true",
    "aria-describedby": error && `${id}-error`,
    autofocus: block.element.focus_on_load,
  });
  return [
    h("label", { for: field.id }, h("b", {}, block.label.text), block.optional && h("small", {}, " (optional)")),
    field,
    error && h("p", { class: "error", role: "alert", id: `${id}-error` }, error),
    block.hint && h("small", {}, block.hint.text),
  ];
}

const BLOCKS = {
  header: (block) => h("h3", {}, block.text.text),
  divider: () => h("hr", {}),
  context: (block) => block.elements.map((e) => h("span", {}, e.alt_text ?? textObject(e))),
  actions: (block, draw) => block.elements.map((element, place) => draw(element, place)),
  rich_text: (block) => block.elements.map(richText),
  section: (block, draw) => [
    h("div", {},
      block.text && h("div", {}, textObject(block.text)),
      block.fields && h("div", { class: "fields" }, block.fields.map((field) => h("div", {}, textObject(field))))),
    block.accessory && draw(block.accessory, 0),
  ],
  input,
};

export function drawBlocks(surface) {
  return blocksOf(surface).map((block, index) => {
    const id = blockId(block, index);
    const draw = (...element) => control(surface, block, index, ...element);
    const content = BLOCKS[block.type](block, draw, surface.errors?.[id], `${surfaceId(surface)}-${index}`);
    const key = `${surfaceId(surface)} ${block.block_id ?? JSON.stringify(block).slice(0, 400)}`;
    return h("div", { class: `block prose ${block.type}`, "data-block-id": id, "data-key": key }, content);
  });
}
