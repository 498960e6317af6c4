// Polls /v1/status, and hands it to each view. A view is a module in js/, with its markup in
// index.html and a function that takes the status.
import { request } from "./js/api.js";
import { asUnknown, showContact, whenTokenGiven } from "./js/contact.js";
import { byId, setText } from "./js/dom.js";
import { showFlows } from "./js/flows.js";
import { peersOf, showPeers } from "./js/peers.js";
import { showPlant } from "./js/plant.js";
import { isFault, summarize } from "./js/states.js";

const STATUS_EVERY_MS = 1000;
const MOST_AVAILABLE = 200; // placeholders that get a card

let latest = null;
let pollNow = () => {};

// The title is all that shows of a tab in the background.
function showTitle(status, error) {
  const faults = [...status.flows.map(summarize), ...peersOf(status)]
    .filter(({ state }) => isFault(state)).length;
  const warning = error ? "Out of date · " : faults > 0 ? `${faults} in trouble · ` : "";

  setText(byId("host"), status.host);
  document.title = `${warning}Weft on ${status.host}`;
}

const views = [showTitle, showPeers, showFlows, showPlant];

async function refresh() {
  try {
    const status = await (await request(`v1/status?available=${MOST_AVAILABLE}`)).json();
    for (const show of views) show(status, null);
    latest = status;
    showContact(latest, null);
  } catch (error) {
    showContact(latest, error);
    if (latest) for (const show of views) show(asUnknown(latest), error);
  }
}

// One request at a time, so that an old answer never replaces a newer one.
async function poll() {
  for (;;) {
    const due = new Promise((resolve) => {
      pollNow = resolve;
      setTimeout(resolve, STATUS_EVERY_MS);
    });
    await refresh();
    await due;
  }
}

// Keeps what the keyboard moves to from lying under the header.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.scrollPaddingTop = `${target.offsetHeight + 8}px`;
}).observe(document.querySelector("header"));

whenTokenGiven(() => pollNow());
document.addEventListener("visibilitychange", () => pollNow());
poll();
