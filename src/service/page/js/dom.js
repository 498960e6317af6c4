// Updates the document in place, so that selection and focus outlast each poll.
// All text from the API goes into the page as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function setText(element, text) {
  if (element.textContent !== (text || "")) element.textContent = text || "";
}

export function setData(element, name, value) {
  if (element.dataset[name] !== value) element.dataset[name] = value;
}

const childrenByKey = new WeakMap();

// Gives `parent` one copy of a template for each item, in order, and calls fill(child, item) on it.
// An item keeps its child for as long as it keeps its key. Returns the children that were removed.
export function showList(parent, template, items, keyOf, fill) {
  const old = childrenByKey.get(parent) ?? new Map();
  const current = new Map();
  const focused = document.activeElement;

  for (const item of items) {
    let key = String(keyOf(item));
    while (current.has(key)) key += "'";
    const child = old.get(key) ?? byId(template).content.firstElementChild.cloneNode(true);
    old.delete(key);
    current.set(key, child);
    fill(child, item);
  }
  for (const child of old.values()) child.remove();

  let next = parent.firstElementChild;
  for (const child of current.values()) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  // Moving an element takes the focus from it.
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  childrenByKey.set(parent, current);
  return [...old.values()];
}
