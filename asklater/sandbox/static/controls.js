// Buttons, menus and inputs. Each gets its element, its value, `change(value)` and its field's attributes.
import { h } from "./dom.js";
import { seen } from "./link.js";
import { openMenu } from "./popups.js";
import { textObject } from "./text.js";

function button(element, _value, change) {
  const attributes = { type: "button", class: `button ${element.style ?? ""}`, title: element.text.text };
  return h("button", { ...attributes, "aria-label": element.accessibility_label, onclick: () => change() }, element.text.text);
}

function overflow(element, _value, change) {
  const onclick = (event) => openMenu(event.currentTarget, element.options, change);
  return h("button", { type: "button", class: "button", "aria-label": "More options", "aria-haspopup": "menu", onclick }, "⋯");
}

function textField(element, value, change, attributes) {
  const field = h(element.multiline ? "textarea" : "input", {
    ...attributes,
    rows: element.multiline && 5,
    inputmode: element.type === "number_input" && "decimal",
    placeholder: element.placeholder?.text,
    autocomplete: "off",
    oninput: () => change(field.value),
  });
  field.value = value ?? "";
  return field;
}

function select(element, value, change, attributes) {
  const choices = element.options?.map((o) => [o.value, o.text.text]) ?? seen.users.map((u) => [u.id, u.name]);
  const prompt = element.placeholder?.text ?? "Select an item";
  const field = h(
    "select",
    { "aria-label": prompt, ...attributes, onchange: () => change(field.value) },
    [["", prompt], ...choices].map(([value, label]) => h("option", { value }, label)),
  );
  field.value = value ?? "";
  return field;
}

function optionList(element, value, change, attributes) {
  const many = element.type === "checkboxes";
  const onchange = () => {
    const chosen = [...list.querySelectorAll(":checked")].map((box) => box.value);
    change(many ? chosen : chosen[0]);
  };
  const box = (option) =>
    h("input", {
      type: many ? "checkbox" : "radio",
      id: `${attributes.id}/${option.value}`,
      name: attributes.id,
      value: option.value,
      checked: [value].flat().includes(option.value),
    });
  const label = ({ text, description }) =>
    h("span", {}, textObject(text), description && h("small", {}, textObject(description)));
  const rows = element.options.map((option) => h("label", {}, box(option), label(option)));
  const list = h("div", { ...attributes, class: "options", role: many ? "group" : "radiogroup", onchange }, rows);
  return list;
}

export const CONTROLS = {
  button,
  overflow,
  plain_text_input: textField,
  number_input: textField,
  static_select: select,
  users_select: select,
  radio_buttons: optionList,
  checkboxes: optionList,
  image: (element) => h("span", {}, element.alt_text), // the page loads nothing from elsewhere
};

export const initialValue = (element) =>
  element.initial_value ??
  element.initial_user ??
  element.initial_option?.value ??
  element.initial_options?.map((option) => option.value);
