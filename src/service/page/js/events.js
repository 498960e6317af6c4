// Lists the latest entries of an event flow, with the newest at the top.
import { setText, showList } from "./dom.js";

export function showEvents(monitor, answer) {
  const events = answer ? [...answer.events].reverse() : [];

  showList(monitor.querySelector(".events"), "event", events, ({ index }) => index, (line, event) => {
    const [index, type, payload] = line.children;

    setText(index, `${event.index}`);
    setText(type, event.type);
    setText(payload, event.text ?? event.data);
    line.title = `${event.size} bytes, at ${event.timestamp} TAI`;
  });
}
