// The top of the person's stack of modals.
import { drawBlocks, typedInto } from "./blocks.js";
import { $, h, redraw } from "./dom.js";
import { act, seen } from "./link.js";

const dialog = $("modal");
const close = (everything) => act("close", { everything });

dialog.oncancel = (event) => {
  event.preventDefault(); // the sandbox decides what is open
  close(true);
};

function form(view) {
  const onsubmit = async (event) => {
    event.preventDefault();
    if (!event.submitter) return;
    event.submitter.disabled = true;
    await act("submit", { values: typedInto(view) });
    event.submitter.disabled = false;
  };
  const icon = (label, sign, onclick) => h("button", { type: "button", class: "icon", "aria-label": label, onclick }, sign);
  const { title, submit, close: cancel } = view.raw;
  return h("form", { onsubmit, "data-view": view.id },
    h("header", {},
      seen.modals.length > 1 && icon("Previous view", "‹", () => close(false)),
      h("h2", { id: "modal-title" }, title.text),
      icon("Close dialog", "✕", () => close(true))),
    h("div", { class: "scroller" }, drawBlocks(view)),
    (submit || cancel) && h("footer", {},
      h("button", { type: "button", class: "button", onclick: () => close(false) }, cancel?.text ?? "Cancel"),
      submit && h("button", { class: "button primary" }, submit.text)));
}

export function drawModal() {
  const view = seen.modals.at(-1);
  if (!view) {
    dialog.close();
    return redraw(dialog, null, () => []);
  }
  const old = dialog.firstChild;
  // A new title is a new page. Whether Slack's apps scroll back to the top there is unconfirmed.
  const isSamePage = old?.dataset.view === view.id && $("modal-title").textContent === view.raw.title.text;
  const scrolled = isSamePage ? old.querySelector(".scroller").scrollTop : 0;
  const { id, selectionStart, selectionEnd } = document.activeElement;
  redraw(dialog, view, () => [form(view)]);
  if (!dialog.open) dialog.showModal();
  if (dialog.firstChild === old) return;
  dialog.querySelector(".scroller").scrollTop = scrolled;
  const focused = dialog.contains($(id)) ? $(id) : null;
  if (focused && selectionStart != null) focused.setSelectionRange?.(selectionStart, selectionEnd);
  const invalid = dialog.querySelector("[aria-invalid]");
  (invalid ?? focused ?? dialog.querySelector("[autofocus]"))?.focus({ preventScroll: true });
  invalid?.parentNode.scrollIntoView({ block: "nearest" });
}
