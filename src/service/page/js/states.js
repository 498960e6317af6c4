// What each state means to the page: whether it is a fault, where it sorts, and how it looks.
import { setData, setText } from "./dom.js";

// Worst first. In page.css, each tone has a colour and a symbol.
const TONES = new Map([
  ["failed", "bad"],
  ["refused", "bad"],
  ["connecting", "bad"],
  ["degraded", "warning"],
  ["link trouble", "warning"],
  ["ended", "ended"],
  ["source idle", "idle"],
  ["live", "good"],
  ["connected", "good"],
  ["serving", "good"],
  ["standby", "ready"],
  ["available", "ready"],
  ["not taken", "absent"],
  ["unknown", "unknown"],
]);
const ORDER = [...TONES.keys()];

// A state that is not listed counts as the worst of faults.
export const toneOf = (state) => TONES.get(state) ?? "bad";
export const rankOf = (state) => ORDER.indexOf(state);
export const isFault = (state) => ["bad", "warning"].includes(toneOf(state));
export const hasMedia = (state) => state === "live" || state === "degraded";

// The state to show for a flow: one that is well itself is still in trouble if a link of it is.
export function summarize(flow) {
  const hidesFault = !isFault(flow.state) && flow.links.some((link) => isFault(link.state));
  return { flow, state: hidesFault ? "link trouble" : flow.state };
}

// Sets the tone of an element, and the text of the first .state in it.
export function showState(element, state) {
  setData(element, "state", state);
  setData(element, "tone", toneOf(state));
  setText(element.querySelector(".state"), state);
}
