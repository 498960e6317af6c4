// Takes and drops flows, as routes, for an operator who has given the control token.
import { request } from "./api.js";
import { byId, setData, setText } from "./dom.js";

const listeners = [];
const controlToken = () => sessionStorage.getItem("control");

export const isUnlocked = () => controlToken() !== null;
export const whenChanged = (listener) => listeners.push(listener);

function tell(text, tone) {
  setData(byId("outcome"), "tone", tone);
  setText(byId("outcome"), text);
  byId("control").hidden = isUnlocked();
  byId("lock").hidden = !isUnlocked();
  for (const listener of listeners) listener();
}

const send = (method, name, route) => request(`v1/routes/${encodeURIComponent(name)}`, {
  method,
  headers: { Authorization: `Bearer ${controlToken()}`, "Content-Type": "application/json" },
  body: route && JSON.stringify(route),
});

async function change(offer, verb, requests) {
  const name = `“\u2068${offer.label || offer.id}\u2069”`;

  try {
    await Promise.all(requests);
    tell(`The route for ${name} was ${verb}.`, "good");
  } catch (error) {
    if (error.status === 401 || error.status === 403) sessionStorage.removeItem("control");
    tell(`The route for ${name} was not ${verb}: ${error.message}.`, "bad");
  }
}

// A flow that is taken crosses whether it is read or not.
export function take(offer) {
  const { url, discover, domain } = offer.servers[0];
  const route = { ...(discover ? { discover } : { url }), domain, ids: [offer.id], on_demand: false };
  const digest = [...domain].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) >>> 0, 0);

  return change(offer, "added", [send("PUT", `page-${offer.id}-${digest.toString(16)}`, route)]);
}

// `offer.routes` name the flow by its id. One that also chooses other flows keeps those.
export function drop(offer) {
  return change(offer, "removed", offer.routes.map(({ name, route }) => {
    const ids = route.ids.filter((id) => id.toLowerCase() !== offer.id);
    const choosesMore = [ids, route.labels, route.groups].some((list) => list?.length > 0);
    return choosesMore ? send("PUT", name, { ...route, ids }) : send("DELETE", name);
  }));
}

byId("control").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("control", byId("control-token").value.replace(/[^!-~]/g, ""));
  byId("control-token").value = "";
  tell("", "good");
  byId("lock").focus();
});
byId("lock").addEventListener("click", () => {
  sessionStorage.removeItem("control");
  tell("", "good");
  byId("control-token").focus();
});
tell("", "good");
