// Draws a peak meter for each channel of an audio flow, and names the highest held peak.
import { setText, showList } from "./dom.js";
import { joined } from "./text.js";

const FLOOR_DB = -60;
const SILENCE_DB = -120;
const MOST_IN_A_ROW = 64;

const height = (dbfs) => `${(100 * Math.min(Math.max(1 - dbfs / FLOOR_DB, 0), 1)).toFixed(1)}%`;
const decibels = (dbfs) => `${dbfs.toFixed(1).replace("-0.0", "0.0")} dBFS`;
const range = (first, end) => Array.from({ length: end - first }, (_, i) => first + i);

function readout(held, channelCount) {
  const highest = Math.max(...held);

  return joined(
    highest > SILENCE_DB ? `${decibels(highest)} on ch ${held.indexOf(highest) + 1}` : "Silent",
    channelCount > held.length && `first ${held.length} of ${channelCount}`);
}

export function drawMeters(monitor, meters) {
  const peaks = meters.peaks_dbfs ?? [], held = meters.held_dbfs ?? [];
  const rows = range(0, Math.ceil(peaks.length / MOST_IN_A_ROW));
  const panel = monitor.querySelector(".meters");

  panel.style.setProperty("--columns", Math.min(peaks.length, MOST_IN_A_ROW));
  showList(panel, "meter-row", rows, String, (row, place) => {
    const first = place * MOST_IN_A_ROW, end = Math.min(first + MOST_IN_A_ROW, peaks.length);

    setText(row.firstElementChild, rows.length > 1 && `${first + 1}`);
    showList(row.lastElementChild, "meter", range(first, end), String, (bar, channel) => {
      bar.style.setProperty("--level", height(peaks[channel]));
      bar.style.setProperty("--held", height(held[channel]));
      bar.title = `Channel ${channel + 1}: ${decibels(held[channel])}`;
    });
  });
  setText(monitor.querySelector(".peak"), held.length > 0 && readout(held, meters.channel_count));
}
