// Shows a card for each flow that was chosen, worst first, and the header's count of each state.
import { fillCard } from "./card.js";
import { choice, choose, whenChosen } from "./choice.js";
import { byId, setData, setText, showList } from "./dom.js";
import { unwatch, watch } from "./monitor.js";
import { rankOf, summarize, toneOf } from "./states.js";
import { amount, folded, inOrder } from "./text.js";

let entries = []; // each has a flow, and the state to show for it
let unlisted = 0; // further flows, which are all available

function showCounts() {
  // The chosen state keeps its button when its last flow goes, so that it can be released.
  const counts = new Map(choice.state ? [[choice.state, 0]] : []);

  for (const { state } of entries) counts.set(state, (counts.get(state) ?? 0) + 1);
  if (unlisted > 0) counts.set("available", (counts.get("available") ?? 0) + unlisted);
  const states = [...counts.keys()].sort((a, b) => rankOf(a) - rankOf(b));
  showList(byId("counts"), "count", states, String, (button, state) => {
    setData(button, "state", state);
    setData(button, "tone", toneOf(state));
    setText(button, `${counts.get(state)} ${state}`);
    button.setAttribute("aria-pressed", state === choice.state);
  });
}

function showMatches(count) {
  const text = choice.filter.trim(), isNarrowed = Boolean(text || choice.state);
  const wanted = [choice.state && `the state “${choice.state}”`, text && `“\u2068${text}\u2069”`]
    .filter(Boolean).join(" and ");

  byId("matches").hidden = !isNarrowed && entries.length > 0 && unlisted === 0;
  byId("show-all").hidden = !isNarrowed;
  setText(byId("matches").firstElementChild,
    unlisted > 0 ? `Showing ${count} of ${amount(entries.length + unlisted, "flow")}. ` +
      "The view of the plant has all that are available."
      : !isNarrowed ? "There are no flows."
        : count === 0 ? `No flow matches ${wanted}.`
          : `Showing ${count} of ${amount(entries.length, "flow")}.`);
}

function draw() {
  const wanted = folded(choice.filter);
  const isChosen = ({ flow, state }) =>
    (!choice.state || state === choice.state) &&
    (!wanted || [flow.label, flow.group, flow.id, state].some((t) => folded(t).includes(wanted)));
  const chosen = choice.layout === "plant" ? [] : entries.filter(isChosen);
  const keyOf = ({ flow }) => [flow.role, flow.domain, flow.id];

  byId("here").hidden = choice.layout === "plant";
  byId("flows").className = choice.layout === "list" ? "list" : "tiles";
  showList(byId("flows"), "card", chosen, keyOf, (card, { flow, state }) => {
    fillCard(card, flow, state);
    watch(card.querySelector(".monitor"), flow);
  }).forEach((card) => unwatch(card.querySelector(".monitor")));
  showCounts();
  showMatches(chosen.length);
}

export function showFlows(status) {
  unlisted = status.unlisted ?? 0;
  entries = status.flows.map(summarize).sort((a, b) =>
    rankOf(a.state) - rankOf(b.state) || inOrder(a.flow.label, b.flow.label) ||
    inOrder(a.flow.id, b.flow.id));
  draw();
}

whenChosen(draw);
byId("counts").addEventListener("click", ({ target: { dataset: { state } } }) => {
  if (state) choose({ state: state === choice.state ? "" : state });
});
byId("show-all").addEventListener("click", () => {
  choose({ filter: "", state: "" });
  byId("filter").focus();
});
