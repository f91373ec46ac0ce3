// Confirm dialogs and overflow menus. They live outside the message, so an update doesn't close them.
import { h } from "./dom.js";
import { textObject } from "./text.js";

export function confirmed(confirm) {
  if (!confirm) return Promise.resolve(true);
  const dialog = h(
    "dialog",
    { class: "confirm", role: "alertdialog", "aria-label": confirm.title.text },
    h("form", { method: "dialog" },
      h("header", {}, h("h2", {}, confirm.title.text)),
      h("div", { class: "scroller prose" }, textObject(confirm.text)),
      h("footer", {},
        h("button", { class: "button" }, confirm.deny.text),
        h("button", { class: `button ${confirm.style ?? "primary"}`, value: "yes" }, confirm.confirm.text))),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

export function openMenu(opener, options, choose) {
  const items = options.map((option) => {
    const onclick = () => {
      menu.hidePopover();
      choose(option.value);
    };
    const description = option.description && h("small", {}, option.description.text);
    return h("button", { role: "menuitem", onclick }, option.text.text, description);
  });
  const menu = h("div", { class: "menu", role: "menu", popover: "auto" }, items);
  menu.ontoggle = (event) => event.newState === "closed" && menu.remove();
  menu.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    items.at((items.indexOf(document.activeElement) + step) % items.length).focus();
  };
  (opener.closest("dialog") ?? document.body).append(menu);
  menu.showPopover();
  const { left, top, bottom } = opener.getBoundingClientRect();
  const fitsBelow = bottom + menu.offsetHeight + 8 < innerHeight;
  menu.style.left = `${Math.max(8, Math.min(left, innerWidth - menu.offsetWidth - 8))}px`;
  menu.style.top = `${fitsBelow ? bottom + 4 : top - menu.offsetHeight - 4}px`;
  items[0].focus();
}
