// Lists what the servers offer, with what this host takes of it and the bandwidth that that needs.
import { request } from "./api.js";
import { choice, whenChosen } from "./choice.js";
import { drop, isUnlocked, take, whenChanged } from "./control.js";
import { byId, setText, showList } from "./dom.js";
import { rankOf, showState } from "./states.js";
import { amount, bitRate, demandOf, folded, inOrder, joined } from "./text.js";

const OFFERS_EVERY_MS = 3000;
const MOST_ROWS = 200;

let status = null, isStale = false;
let offers = null; // each flow once for each local domain, with the servers that have it
let fetchedAt = 0, fetches = 0, failure = "";

const keyOf = ({ domain, id }) => `${id} ${domain}`;
const hostOf = ({ url }) => url.replace(/^http:\/\//, "");

function gather(servers, routes) {
  const byKey = new Map();

  for (const server of servers) {
    for (const flow of server.flows) {
      const key = keyOf({ ...server, ...flow });
      const offer = byKey.get(key) ?? { ...flow, domain: server.domain, servers: [], routes: [] };
      offer.chosen ||= flow.chosen;
      if (!offer.servers.some(({ url }) => url === server.url)) offer.servers.push(server);
      byKey.set(key, offer);
    }
  }
  // A route may spell its domain in its own way, which matters only if there are several.
  const domains = status.destinations;
  for (const route of routes) {
    for (const id of route.route.ids ?? []) {
      const domain = domains.length === 1 ? domains[0] : route.route.domain;
      byKey.get(keyOf({ domain, id: id.toLowerCase() }))?.routes.push(route);
    }
  }
  return [...byKey.values()]
    .map((offer) => ({
      ...offer,
      text: folded([offer.label, offer.group, offer.id, ...offer.servers.map(hostOf)].join(" | ")),
    }))
    .sort((a, b) => inOrder(a.label, b.label) || inOrder(a.id, b.id));
}

async function fetchOffers() {
  const turn = ++fetches;

  fetchedAt = Date.now();
  try {
    const [{ servers }, { routes }] = await Promise.all(
      ["v1/offers", "v1/routes"].map(async (path) => (await request(path)).json()));
    if (turn !== fetches) return;
    offers = gather(servers, routes);
    failure = "";
  } catch (error) {
    failure = `The offers cannot be fetched: ${error.message}.`;
  }
  draw();
}

function showBandwidth({ booked_bits_per_second: booked, max_bits_per_second: most }) {
  const [text, meter] = byId("bandwidth").children;

  setText(text, `This host takes ${bitRate(booked)}${most ? ` of at most ${bitRate(most)}` : ""}.`);
  meter.hidden = !most;
  meter.value = most ? booked / most : 0;
}

// The status leaves out only flows that are available.
function stateOf(offer, mirror) {
  if (isStale) return "unknown";
  return mirror?.state ?? (!offer.chosen ? "not taken" : status.unlisted ? "available" : "connecting");
}

function fillRow(row, { offer, mirror, state }) {
  const part = (selector) => row.querySelector(selector);
  const isFeeding = (server) => offer.servers.length > 1 && server.url === mirror?.source;
  const isRouted = offer.routes.length > 0;
  const isAlways = offer.chosen && mirror && ["", "always"].includes(mirror.demand);
  const action = isRouted ? "Drop" : isAlways ? "" : "Take";

  showState(row, state);
  setText(part("b"), offer.label.trim() || "(no label)");
  setText(part(".group"), offer.group);
  setText(part(".id"), offer.id);
  setText(part(".reason"), joined(mirror?.reason, mirror?.remedy));
  setText(part(".source"), [
    ...offer.servers.map((each) => `from ${hostOf(each)}${isFeeding(each) ? " (in use)" : ""}`),
    status.destinations.length > 1 && `into ${offer.domain}`,
  ].filter(Boolean).join("\n"));
  setText(part(".format"),
    joined(mirror?.format, mirror?.bits_per_second && bitRate(mirror.bits_per_second)));
  setText(part(".use"), joined(
    mirror?.booked_bits_per_second > 0 && `uses ${bitRate(mirror.booked_bits_per_second)}`,
    mirror && demandOf(mirror), isRouted && "taken by a route"));

  const button = part("button");
  setText(button, action);
  button.disabled = !action || !isUnlocked() || isStale;
  button.title = isUnlocked() ? "" : "This needs the control token";
  button.setAttribute("aria-label", `${action} ${offer.label || offer.id}`);
  button.onclick = () => (isRouted ? drop : take)(offer);
}

function draw() {
  byId("plant").hidden = choice.layout !== "plant";
  if (!status?.bandwidth || choice.layout !== "plant") return;
  if (!isStale && Date.now() - fetchedAt > OFFERS_EVERY_MS) fetchOffers();
  showBandwidth(status.bandwidth);

  const wanted = folded(choice.filter);
  const mirrors = new Map(
    status.flows.filter(({ role }) => role === "mirror").map((flow) => [keyOf(flow), flow]));
  const rows = (offers ?? []).map((offer) => {
    const mirror = mirrors.get(keyOf(offer));
    return { offer, mirror, state: stateOf(offer, mirror) };
  });
  const matches = rows.filter(({ offer, state }) =>
    (!choice.state || state === choice.state) && (offer.text.includes(wanted) || state === wanted));
  const crossing = rows.filter(({ mirror }) => mirror?.booked_bits_per_second > 0).length;
  // Rows keep their places, so that a button does not move under the pointer. If there are too
  // many, those with most to say are kept.
  const kept = new Set([...matches].sort((a, b) => rankOf(a.state) - rankOf(b.state))
    .slice(0, MOST_ROWS));

  showList(byId("offers"), "offer", matches.filter((row) => kept.has(row)),
    ({ offer }) => keyOf(offer), fillRow);
  setText(byId("offer-count"), failure || (offers && joined(
    `${amount(rows.length, "flow")} on offer`, `${crossing} crossing`,
    kept.size < rows.length && `showing ${kept.size}`)));
}

export function showPlant(newStatus, error) {
  status = newStatus;
  isStale = Boolean(error);
  byId("as-plant").hidden = !(status.destinations?.length > 0) && choice.layout !== "plant";
  draw();
}

whenChosen(draw);
whenChanged(() => {
  fetchedAt = 0;
  draw();
});
