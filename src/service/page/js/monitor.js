// Fetches and shows the picture, meters and history of the flows that are on screen.
import { request } from "./api.js";
import { setText } from "./dom.js";
import { showEvents } from "./events.js";
import { drawMeters } from "./meters.js";
import { hasMedia } from "./states.js";

const MONITOR_EVERY_MS = 250;
// A browser opens six connections to a host, and the status must not have to wait for one.
const REQUESTS_AT_ONCE = 3;

const flows = new Map(); // by their .monitor element
const onScreen = new Set();
const observer = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (isIntersecting && flows.has(target)) onScreen.add(target);
    else onScreen.delete(target);
  }
});

// A picture that is not moving is dimmed and says so, lest it be taken for the programme.
function showCaption(monitor) {
  const { kind, media_type, state, cause } = flows.get(monitor);
  const image = monitor.querySelector("img");
  const isStill = !hasMedia(state) || monitor.classList.contains("unanswered");

  monitor.classList.toggle("still", isStill || cause === "concealing");
  setText(monitor.querySelector(".caption"),
    state === "available" ? "Nobody reads it" : cause === "concealing" ? "Concealed"
      : kind === "video" ? isStill && (image.hidden ? "No picture" : "Last picture")
        : kind === "audio" ? isStill && "No levels"
          : kind === "event" ? !monitor.querySelector(".events li") && "No events"
            : media_type || "No picture");
}

export function watch(monitor, flow) {
  if (!flows.has(monitor)) observer.observe(monitor);
  flows.set(monitor, flow);
  showCaption(monitor);
}

export function unwatch(monitor) {
  URL.revokeObjectURL(monitor.querySelector("img").src);
  observer.unobserve(monitor);
  onScreen.delete(monitor);
  flows.delete(monitor);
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

async function fetchMedia(monitor, { id, domain, role, kind, state }) {
  const which = `${id}?${new URLSearchParams({ domain, role })}`;
  const card = monitor.parentElement, image = monitor.querySelector("img");
  const meters = await (await request(`v1/meters/${which}`)).json();

  drawChart(card.querySelector(".rate"), meters.history.rate);
  drawChart(card.querySelector(".lag"), meters.history.lag_ms);
  drawChart(card.querySelector(".lost"), meters.history.lost);
  drawMeters(monitor, meters);

  showEvents(monitor, kind === "event" && await (await request(`v1/events/${which}`)).json());
  if (kind !== "video") image.hidden = true;
  if (kind !== "video" || (!hasMedia(state) && !image.hidden)) return;
  const picture = await (await request(`v1/thumbnails/${which}`)).blob();
  if (!flows.has(monitor)) return;
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(picture);
  image.hidden = false;
}

// A flow may go, or have no picture, at any time. The status says why; this just tries again.
async function refresh(monitor) {
  const flow = flows.get(monitor);

  if (!flow || flow.state === "unknown" || flow.state === "available") return;
  const failed = await fetchMedia(monitor, flow).then(() => false, () => true);
  monitor.classList.toggle("unanswered", failed);
  if (flows.has(monitor)) showCaption(monitor);
}

async function poll() {
  for (;;) {
    const queue = document.hidden ? [] : [...onScreen];
    const work = async () => {
      while (queue.length > 0) await refresh(queue.shift());
    };
    await Promise.all([
      new Promise((resolve) => setTimeout(resolve, MONITOR_EVERY_MS)),
      ...Array.from({ length: REQUESTS_AT_ONCE }, work),
    ]);
  }
}

poll();
