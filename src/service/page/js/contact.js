// Says when the page is out of touch with the process that served it, and asks for the token.
import { setToken } from "./api.js";
import { byId, setText } from "./dom.js";
import { timeOfDay } from "./text.js";

let answeredAt = null;
let attempts = 0;
let pendingToken = null; // given, and not yet accepted or refused

// The last status, without anything that may since have changed.
export function asUnknown(status) {
  const unknown = (each) => ({
    ...each, state: "unknown", reason: "", remedy: "", cause: "", trouble: "", source: "",
    rate: null, lag_ms: null, skew_ms: null, silent_ms: null, round_trip_ms: null,
  });

  return {
    ...status,
    domains: status.domains.map(unknown),
    sources: status.sources.map(unknown),
    pullers: status.pullers.map(unknown),
    nmos: status.nmos && { ...unknown(status.nmos), receivers: [] },
    flows: status.flows.map((flow) => ({ ...unknown(flow), links: flow.links.map(unknown) })),
  };
}

function processOf(status) {
  if (!status) return `Weft at ${location.host}`;
  const serves = status.domains.length > 0, pulls = status.sources.length > 0;
  return `${serves === pulls ? "Weft" : serves ? "weft serve" : "weft pull"} on ${status.host}`;
}

function warningOf(status, error) {
  const age = status ? ` What is shown is out of date, from ${timeOfDay(answeredAt)}.` : "";

  if (error.status === 401) return status && `${processOf(status)} asks for a token.${age}`;
  if (error.status) return `${processOf(status)} says: ${error.message}.${age}`;
  return `No answer from ${processOf(status)}: it has stopped, or is out of reach.${age}`;
}

function showLogin(error) {
  const form = byId("login"), wasHidden = form.hidden;

  form.hidden = error?.status !== 401;
  if (form.hidden) {
    attempts = 0;
    pendingToken = null;
    setText(byId("verdict"), "");
  } else if (pendingToken !== null && error.token === pendingToken) {
    pendingToken = null;
    setText(byId("verdict"), `Attempt ${attempts} was refused: the token is wrong.`);
  }
  if (wasHidden && !form.hidden) byId("token").focus();
}

// `status` is the last one that came, if any, and `error` is why the newest did not.
export function showContact(status, error) {
  const warning = error && warningOf(status, error);

  if (!error) answeredAt = Date.now();
  document.body.classList.toggle("has-status", Boolean(status));
  document.body.classList.toggle("stale", Boolean(error));
  byId("alert").hidden = !warning;
  setText(byId("alert"), warning);
  showLogin(error);
}

export function whenTokenGiven(tryAgain) {
  byId("login").addEventListener("submit", (event) => {
    event.preventDefault();
    // A token is one word of ASCII, and pasting often brings more.
    pendingToken = byId("token").value.replace(/[^!-~]/g, "");
    attempts++;
    setToken(pendingToken);
    setText(byId("verdict"), "");
    byId("token").value = "";
    byId("token").focus();
    tryAgain();
  });
}
