// Lists the domains that are served, the servers that are pulled from, and the pullers.
import { byId, setData, setText, showList } from "./dom.js";
import { isFault, rankOf, showState, toneOf } from "./states.js";
import { amount, duration, joined } from "./text.js";

const MOST_SKEW_MS = 100;
const MOST_SILENCE_MS = 1000;

function peer(entry, usualState, name, silence) {
  const skew = Number.isFinite(entry.skew_ms) && `clock skew ${duration(entry.skew_ms)}`;
  const isSkewed = Math.abs(entry.skew_ms) > MOST_SKEW_MS;
  const trouble = joined(entry.trouble, silence, isSkewed && skew);
  const state = entry.state ?? usualState;

  return {
    name,
    isSource: "url" in entry,
    state: trouble && !isFault(state) ? "degraded" : state,
    text: joined(name, !isSkewed && skew),
    reason: joined(entry.reason, trouble, entry.remedy),
  };
}

// Of the Receivers, only those at fault are listed.
const nmosPeers = (nmos) => [
  peer(nmos, "connected", `NMOS registry ${nmos.url}`),
  ...nmos.receivers.filter(({ state }) => state === "failed")
    .map((each) => peer(each, each.state, `NMOS Receiver ${each.label} (${each.id})`)),
];

export const peersOf = ({ domains, sources, pullers, nmos }) => [
  ...domains.map((each) => peer(each, "serving", each.domain)),
  ...sources.map((each) => peer(each, "connected", `Pulling ${each.url} into ${each.domain}`)),
  ...pullers.map((each) => peer(each, "connected", `Pulled by ${each.name}`,
    each.silent_ms > MOST_SILENCE_MS && `silent for ${duration(each.silent_ms)}`)),
  ...(nmos ? nmosPeers(nmos) : []),
];

export function showPeers(status) {
  // A server that several entries pull from is listed once, unless it fares differently in them.
  const peers = [...new Map(peersOf(status).map((each) =>
    [each.isSource ? `${each.name} ${each.state}` : each, each])).values()];
  const faults = peers.filter(({ state }) => isFault(state)).sort((a, b) =>
    rankOf(a.state) - rankOf(b.state));
  const others = peers.filter(({ state }) => !isFault(state));

  showList(byId("peers"), "peer", [...faults, ...others], ({ name }) => name, (line, each) => {
    showState(line, each.state);
    setText(line.querySelector(".text"), each.text);
    setText(line.querySelector(".reason"), each.reason);
  });
  byId("peer-trouble").hidden = faults.length === 0;
  if (faults.length > 0) setData(byId("peer-trouble"), "tone", toneOf(faults[0].state));
  setText(byId("peer-trouble"), amount(faults.length, "host fault"));
}

byId("peer-trouble").addEventListener("click", () => {
  byId("peers").scrollTo(0, 0);
  scrollTo(0, 0);
});
