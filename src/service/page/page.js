// Shows /v1/status, and the pictures, meters and history of the flows that are on screen.
// All text from the server goes into the page as text, never as markup.
"use strict";

const STATUS_EVERY_MS = 1000;
const MONITOR_EVERY_MS = 300;
const PATIENCE_MS = 3000;
const METER_FLOOR_DB = -60;

const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const cards = new Map();
const onScreen = new Set();
const observer = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (isIntersecting) onScreen.add(target);
    else onScreen.delete(target);
  }
});

// The token stays in this tab. As a header, unlike a cookie, no other page can have it sent.
async function get(path) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).error), { status: response.status });
}

function stated(tag, state, text) {
  const element = document.createElement(tag);
  element.dataset.state = state;
  element.textContent = text;
  return element;
}

// Setting the same text again would drop the reader's selection.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const joined = (...parts) => parts.filter(Boolean).join(" · ");
const short = (number) =>
  number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const duration = (ms) =>
  Math.abs(ms) < 1000 ? `${ms.toFixed(1).replace("-0.0", "0.0")} ms` : `${(ms / 1000).toFixed(2)} s`;
const skew = (peer) => peer.skew_ms !== null && `clock skew ${duration(peer.skew_ms)}`;

function showPeers({ domains, sources, pullers }) {
  const skewed = (peer) => Math.abs(peer.skew_ms) > 100;
  byId("peers").replaceChildren(
    ...domains.map((each) =>
      stated("li", each.trouble ? "failed" : "live", joined(`Serving ${each.domain}`, each.trouble))),
    ...sources.map((each) =>
      stated("li", skewed(each) || each.trouble ? "failed" : each.state,
        joined(`Pulling ${each.url} into ${each.domain}`, skew(each), each.reason, each.trouble))),
    ...pullers.map((each) => {
      const silent = each.silent_ms > STATUS_EVERY_MS;
      return stated("li", silent || skewed(each) ? "failed" : "live",
        joined(`Pulled by ${each.name}`, skew(each),
          silent && `silent for ${duration(each.silent_ms)}`));
    }));
}

function showTotals(flows) {
  const counts = new Map();
  for (const { state } of flows) counts.set(state, (counts.get(state) ?? 0) + 1);
  byId("totals").replaceChildren(
    ...[...counts].map(([state, count]) => stated("span", state, `${count} ${state}`)));
}

function linkLine(flow, link) {
  const outward = link.direction === "initiator";
  const line = stated("li", link.state, joined(
    `${outward ? "to" : "from"} ${link.peer}`, link.provider,
    link.reconnects > 0 && `${link.reconnects} reconnects`,
    outward && link.lost > 0 && `${short(link.lost)} lost`,
    link.state !== flow.state && `${link.state}: ${link.reason}`));
  line.title = joined(link.path, link.choice);
  return line;
}

function fillCard(card, flow) {
  const part = (selector) => card.querySelector(selector);
  const lost = flow.links.reduce((sum, link) => sum + link.lost, 0);
  const live = flow.state === "live";

  card.flow = flow;
  card.dataset.state = flow.state;
  setText(part(".state"), flow.state);
  setText(part("h2"), flow.label || "(no label)");
  setText(part(".format"), joined(flow.format, flow.group));
  setText(part(".id"), flow.id);
  setText(part(".reason"), flow.reason);
  setText(part(".caption"), flow.kind === "data" ? flow.media_type : "");
  setText(part(".rate b"), live && flow.rate !== null ? `${short(flow.rate)}/s` : "–");
  setText(part(".lag b"), flow.lag_ms === null ? "–" : duration(flow.lag_ms));
  setText(part(".lost b"), short(lost));
  part("h2").title = joined(flow.label, ...flow.via, flow.domain);
  part(".lost").classList.toggle("some", lost > 0);
  part(".links").replaceChildren(...flow.links.map((link) => linkLine(flow, link)));
}

function dropCard(key, card) {
  URL.revokeObjectURL(card.querySelector("img").src);
  observer.unobserve(card);
  onScreen.delete(card);
  cards.delete(key);
  card.remove();
}

function applyFilter() {
  const wanted = byId("filter").value.toLowerCase();
  for (const card of cards.values()) {
    const { label, group, id, state } = card.flow;
    card.hidden = !joined(label, group, id, state).toLowerCase().includes(wanted);
  }
}

function showFlows(flows) {
  const list = byId("flows");
  const keyOf = (flow) =>
    joined(flow.role, flow.domain, flow.id, flow.role === "mirror" && flow.links[0].peer);
  const keys = new Set(flows.map(keyOf));

  for (const [key, card] of cards) if (!keys.has(key)) dropCard(key, card);
  flows.sort((a, b) => a.label.localeCompare(b.label, "en", { numeric: true }));
  flows.forEach((flow, place) => {
    const card = cards.get(keyOf(flow)) ?? byId("card").content.firstElementChild.cloneNode(true);
    cards.set(keyOf(flow), card);
    fillCard(card, flow);
    if (list.children[place] !== card) list.insertBefore(card, list.children[place] ?? null);
    observer.observe(card);
  });
  applyFilter();
}

// The newest second is at the right, and a null leaves a gap.
function drawChart(figure, values) {
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) * 1.15 - low || 1;
  const step = 120 / Math.max(values.length - 1, 20);
  const strokes = values.map((value, i) => {
    if (value === null) return "";
    const x = 120 - (values.length - 1 - i) * step;
    const y = 29 - (28 * (value - low)) / span;
    return `${i === 0 || values[i - 1] === null ? "M" : "L"}${x.toFixed(1)} ${y.toFixed(1)}`;
  });
  figure.querySelector("path").setAttribute("d", strokes.join(""));
}

function drawMeters(meters, peaks, live) {
  if (meters.children.length !== peaks.length)
    meters.replaceChildren(...peaks.map(() => document.createElement("i")));
  peaks.forEach((peak, channel) => {
    const unlit = live ? Math.min(Math.max(peak / METER_FLOOR_DB, 0), 1) : 1;
    meters.children[channel].style.setProperty("--unlit", `${(unlit * 100).toFixed(1)}%`);
    meters.children[channel].title = `Channel ${channel + 1}: ${peak.toFixed(1)} dBFS`;
  });
}

async function refreshMonitor(card) {
  const { id, domain, role, kind, state } = card.flow;
  const which = `${id}?${new URLSearchParams({ domain, role })}`;
  const { history, peaks_dbfs } = await (await get(`v1/meters/${which}`)).json();

  drawChart(card.querySelector(".rate"), history.rate);
  drawChart(card.querySelector(".lag"), history.lag_ms);
  drawChart(card.querySelector(".lost"), history.lost);
  drawMeters(card.querySelector(".meters"), peaks_dbfs ?? [], state === "live");

  const image = card.querySelector("img");
  if (kind !== "video") image.hidden = true;
  if (kind !== "video" || (state !== "live" && !image.hidden)) return;
  const picture = await (await get(`v1/thumbnails/${which}`)).blob();
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(picture);
  image.hidden = false;
}

function showTrouble(error) {
  const needsToken = error?.status === 401;
  const hasTried = sessionStorage.getItem("token") !== null;

  document.body.classList.toggle("stale", Boolean(error));
  byId("login").hidden = !needsToken;
  byId("alert").hidden = !error || (needsToken && !hasTried);
  if (error)
    setText(byId("alert"), error.status
      ? `The server says: ${error.message}.`
      : "The server does not answer. What is shown is out of date.");
}

async function refreshStatus() {
  try {
    const status = await (await get("v1/status")).json();
    setText(byId("host"), status.host);
    document.title = `Weft on ${status.host}`;
    showPeers(status);
    showTotals(status.flows);
    showFlows(status.flows);
    byId("empty").hidden = status.flows.length > 0;
    showTrouble(null);
  } catch (error) {
    showTrouble(error);
  }
}

// A flow may go, or have no picture, at any time. The status says so; this just tries again.
const refreshMonitors = () => Promise.allSettled([...onScreen].map(refreshMonitor));

async function repeat(refresh, everyMs) {
  for (;; await sleep(everyMs)) if (!document.hidden) await refresh();
}

byId("filter").addEventListener("input", applyFilter);
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.replace(/[^!-~]/g, ""));
  byId("token").value = "";
  refreshStatus();
});
repeat(refreshStatus, STATUS_EVERY_MS);
repeat(refreshMonitors, MONITOR_EVERY_MS);
