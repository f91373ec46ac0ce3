// Strings become text nodes here and nowhere else, so message text can never become markup.
export function h(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const $ = (id) => document.getElementById(id);

const drawnFrom = new WeakMap();

// Redrawing only what changed keeps focus, selections and open lists.
export function redraw(node, data, draw) {
  const signature = JSON.stringify(data);
  if (drawnFrom.get(node) === signature) return;
  drawnFrom.set(node, signature);
  node.replaceChildren(...draw().flat().filter(Boolean));
}

// Holds the first visible block that outlives `change` where it is on screen.
export function keepingPlace(scroller, change) {
  const keyed = () => [".block[data-key]", ".message"].flatMap((kind) => [...scroller.querySelectorAll(kind)]);
  const { top, bottom } = scroller.getBoundingClientRect();
  const visible = keyed()
    .map((node) => [node.dataset.key, node.getBoundingClientRect()])
    .filter(([, box]) => box.bottom > top && box.top < bottom);
  change();
  const after = keyed();
  for (const [key, box] of visible) {
    const same = after.filter((node) => node.dataset.key === key);
    if (same.length !== 1) continue;
    scroller.scrollTop += same[0].getBoundingClientRect().top - box.top;
    return;
  }
}
