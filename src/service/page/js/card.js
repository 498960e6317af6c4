// Fills in the text of one flow's card: its state, its figures and its links.
import { setText, showList } from "./dom.js";
import { hasMedia, isFault, showState } from "./states.js";
import { amount, bitRate, demandOf, duration, joined, timeOfDay } from "./text.js";

const isOutward = (link) => link.direction === "initiator";
const hostOf = (url) => url.replace(/^http:\/\//, "");
const peerOf = (link) => `${isOutward(link) ? "to" : "from"} ${hostOf(link.peer)}`;

function reasonOf(flow, state) {
  const faults = flow.links.filter((link) => isFault(link.state)).length;

  return joined(
    flow.state === "ended" && flow.ended_at && `ended at ${timeOfDay(flow.ended_at * 1000)}`,
    flow.reason,
    state !== flow.state &&
      `${flow.state} here, but with a fault on ${faults} of ${amount(flow.links.length, "link")}`);
}

// Says in one line how much redundancy a mirror has left.
function pathsOf({ role, links, state }) {
  if (role !== "mirror" || links.length < 2 || state === "unknown") return "";
  const count = (test) => links.filter((link) => test(link.state)).length;
  const standby = count((each) => each === "standby");
  const down = count((each) => isFault(each) && !hasMedia(each));

  return joined(`${count(hasMedia)} of ${links.length} paths on air`,
    standby > 0 && `${standby} standby`, down > 0 && `${down} down`);
}

function fillLink(line, link, flow) {
  const part = (selector) => line.querySelector(selector);
  // The flow's own figures are those of a mirror's only link.
  const hasOwnFigures = isOutward(link) || flow.links.length > 1;
  const isBehind = hasOwnFigures && hasMedia(link.state) && link.skew_ms > 0;
  // What the card says already is not repeated.
  const news = (key) => !flow[key]?.includes(link[key]) && link[key];

  showState(line, link.state);
  setText(part(".peer"), peerOf(link));
  setText(part(".figures"), joined(
    link.provider,
    hasOwnFigures && (link.lost > 0 || hasMedia(link.state)) &&
      `${amount(link.lost, flow.unit)} lost`,
    isBehind && `${duration(link.skew_ms)} behind`,
    link.reconnects > 0 && amount(link.reconnects, "reconnect")));
  setText(part(".reason"), link.state !== "standby" && joined(news("reason"), news("remedy")));
}

function detailsOf(flow) {
  const linkDetails = (link) => `Link ${peerOf(link)}: ${joined(
    link.path, link.encrypted ? "encrypted" : "not encrypted",
    link.round_trip_ms > 0 && `round trip ${duration(link.round_trip_ms)}`, link.choice,
    link.state === "standby" && link.reason)}`;

  return [
    flow.source && `Source: ${flow.source}`,
    flow.via.length > 0 && `Came through ${flow.via.join(" → ")}`,
    ...flow.links.map(linkDetails),
  ].filter(Boolean).join("\n");
}

function fillFigures(part, flow) {
  // A mirror's `lost` is what came by no path. A served flow has only that of each link.
  const lost = flow.lost ?? flow.links.reduce((sum, link) => sum + link.lost, 0);
  const hasRate = hasMedia(flow.state) && flow.rate !== null;

  setText(part(".rate b"), hasRate ? `${amount(flow.rate, flow.unit)}/s` : "–");
  setText(part(".lag b"), flow.lag_ms === null ? "–" : duration(flow.lag_ms));
  setText(part(".lost b"), amount(lost, flow.unit));
  part(".lost").classList.toggle("some", lost > 0);
  setText(part(".concealed"),
    flow.concealed > 0 && `${amount(flow.concealed, flow.unit)} concealed`);
}

export function fillCard(card, flow, state) {
  const part = (selector) => card.querySelector(selector);
  const details = detailsOf(flow);

  showState(card, state);
  setText(part("h2"), flow.label.trim() || "(no label)");
  setText(part(".group"), flow.group);
  setText(part(".name .reason"), reasonOf(flow, state));
  setText(part(".remedy"), flow.remedy);
  setText(part(".format"),
    joined(flow.format, flow.bits_per_second && bitRate(flow.bits_per_second),
      demandOf(flow)));
  setText(part(".domain"),
    `${flow.role === "mirror" ? "Mirror in" : "Served from"} ${flow.domain}`);
  setText(part(".id"), flow.id);
  fillFigures(part, flow);
  setText(part(".paths"), pathsOf(flow));
  showList(part(".links"), "link", flow.links, peerOf, (line, link) => fillLink(line, link, flow));
  setText(part("details p"), details);
  part("details").hidden = !details;
}
