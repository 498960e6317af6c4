// Stands in for the API in the page's browser, to show states that are hard to bring about.
// A test changes `scripted`, which is the status, or sets `isDead`.

const MAIN = "http://192.0.2.2:7460", SECOND = "http://198.51.100.2:7460";
const BACKUP = "http://192.0.2.3:7460";
let isDead = false, flowCount = 0;

const link = (peer, state, more) => ({
  direction: "target", peer, state, reason: "", remedy: "", cause: "", provider: "tcp",
  path: "direct", choice: "tcp was asked for", encrypted: false, round_trip_ms: 0.2, lost: 0,
  skew_ms: 0, reconnects: 0, ...more,
});

const flow = (label, state, more) => ({
  id: `${String(++flowCount).padStart(8, "0")}-4455-4677-8899-778899001122`, role: "mirror",
  domain: "/dev/shm/gallery", label, group: "", state, reason: "", remedy: "", cause: "",
  kind: "video", media_type: "video/v210", format: "1920x1080p50 v210", unit: "frame",
  bits_per_second: 2211840000, rate: 50, lag_ms: state === "live" ? 4.2 : null, via: [],
  source: MAIN, lost: 0, concealed: 0, links: [link(MAIN, state)], ...more,
});

const sound = (channels) => ({
  kind: "audio", media_type: "audio/float32", format: `48000 Hz, ${channels} channels`,
  unit: "sample", rate: 48000, bits_per_second: channels * 1536000, channels,
});

const server = (url, more) => ({
  url, domain: "/dev/shm/gallery", state: "connected", reason: "", trouble: "", skew_ms: 0.1,
  ...more,
});

const LONG_LABEL = `Stade de France, tribune présidentielle, ${"caméra_".repeat(24)}fin`;

const scripted = {
  host: "gallery", domains: [], pullers: [],
  sources: [server(MAIN), server(BACKUP, { skew_ms: 37000 })],
  flows: [
    flow("Caméra 10", "live", { group: "Tromsø:Video" }),
    flow("Caméra 2", "live", {
      links: [link(MAIN, "live"), link(SECOND, "live", { skew_ms: 12.5, lost: 1 }),
        link(BACKUP, "standby")],
    }),
    flow("Programme", "degraded", {
      cause: "path_down", reason: `the path from ${SECOND} is down: no answer for 2 s`,
      remedy: "mend that path before another fails", lag_ms: 5,
      links: [link(MAIN, "live"),
        link(SECOND, "connecting", { reason: "no answer for 2 s", lost: 340, reconnects: 2 }),
        link(BACKUP, "standby")],
    }),
    flow("<img src=x id=markup>", "failed", {
      reason: "the domain is <b>full</b>", remedy: "free 44 MB in /dev/shm/gallery",
    }),
    flow("מצלמה 3 (אולפן)", "degraded", {
      cause: "concealing", reason: "concealing an outage: the link is down", lost: 120,
      remedy: "restore the source, or the link to it", concealed: 120,
      links: [link(MAIN, "connecting", { reason: "the link is down" })],
    }),
    flow("Replay", "ended", { reason: "its writer has ended", ended_at: 50602 }),
    flow("Desk", "live", { ...sound(256), lost: 48000 }),
    flow(LONG_LABEL, "source idle", { ...sound(2), reason: "its writer has gone" }),
    flow("Graphics", "live", {
      role: "source", domain: "/dev/shm/graphics", source: undefined, lost: undefined,
      links: [link("edit-1", "live", { direction: "initiator" }),
        link("edit-2", "refused", { direction: "initiator", reason: "no provider in common" })],
    }),
  ],
};

function metersOf({ channels, lost }) {
  const seconds = (value) => Array.from({ length: 120 }, (_, i) => value(i));
  const levels = (top) => channels
    ? Array.from({ length: channels }, (_, i) => top - ((channels - 1 - i) * 7) % 41)
    : null;

  return {
    history: {
      rate: seconds(() => 50), lag_ms: seconds((i) => 4 + (i % 7) / 4),
      lost: seconds((i) => (i === 100 && lost) || 0),
    },
    peaks_dbfs: levels(-9), held_dbfs: levels(-3), channel_count: channels ?? null,
  };
}

function thumbnail() {
  const context = new OffscreenCanvas(322, 180).getContext("2d");
  ["#bbb", "#bb0", "#0bb", "#0b0", "#b0b", "#b00", "#00b"].forEach((colour, x) => {
    context.fillStyle = colour;
    context.fillRect(x * 46, 0, 46, 180);
  });
  return context.canvas.convertToBlob();
}

window.fetch = async (path) => {
  const [, route, id] = path.split(/[/?]/);

  if (isDead) throw new TypeError("Failed to fetch");
  if (route === "thumbnails") return new Response(await thumbnail());
  return Response.json(
    route === "status" ? scripted : metersOf(scripted.flows.find((each) => each.id === id)));
};
