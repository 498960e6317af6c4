// What the reader has chosen to see. It is kept in the address, so a bookmark restores it.
import { byId } from "./dom.js";

const listeners = [];

// `filter` is text, `state` is a state or "", and `layout` is "list", "plant" or "".
export const choice = {};

export const whenChosen = (listener) => listeners.push(listener);

function apply(changes) {
  Object.assign(choice, changes);
  if (byId("filter").value !== choice.filter) byId("filter").value = choice.filter;
  byId("as-list").setAttribute("aria-pressed", choice.layout === "list");
  byId("as-plant").setAttribute("aria-pressed", choice.layout === "plant");
  for (const listener of listeners) listener();
}

export function choose(changes) {
  apply(changes);
  scrollTo(0, 0);
  history.replaceState(null, "",
    `#${new URLSearchParams(Object.entries(choice).filter(([, value]) => value))}`);
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = (key) => given.get(key) ?? "";

  apply({ filter: read("filter"), state: read("state"), layout: read("layout") });
}

byId("filter").addEventListener("input", () => choose({ filter: byId("filter").value }));
for (const layout of ["list", "plant"]) {
  byId(`as-${layout}`).addEventListener("click", () =>
    choose({ layout: choice.layout === layout ? "" : layout }));
}
addEventListener("hashchange", readAddress);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") choose({ filter: "", state: "" });
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    byId("filter").focus();
  }
});
readAddress();
