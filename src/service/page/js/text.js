// Puts numbers and times into words, and matches text as people type it.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const timeOfDay = (unixMs) => clock.format(unixMs);
export const inOrder = new Intl.Collator("en", { numeric: true }).compare;

export const amount = (number, unit) =>
  `${(number < 10000 ? plain : compact).format(number)} ${unit}${unit && number !== 1 ? "s" : ""}`.trim();

export const duration = (ms) =>
  Math.abs(ms) < 1000
    ? `${ms.toFixed(1).replace("-0.0", "0.0")} ms`
    : `${(ms / 1000).toFixed(2)} s`;

export function bitRate(bits) {
  const [scale, prefix] = bits >= 1e9 ? [1e9, "G"] : bits >= 1e6 ? [1e6, "M"] : [1e3, "k"];
  return `${Number((bits / scale).toPrecision(3))} ${prefix}bit/s`;
}

const DEMANDS = { read: "being read", declared: "connected", lingering: "lingering" };

// Why a placeholder crosses, if that is worth saying.
export const demandOf = (flow) => DEMANDS[flow.demand];

// Unicode does not decompose these into a letter and an accent.
const PLAIN = { ø: "o", ł: "l", đ: "d", ħ: "h", ı: "i", ß: "ss", æ: "ae", œ: "oe", ς: "σ" };

// Drops case, accents, invisible characters and spare spaces.
export const folded = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/[\p{Mn}\p{Cf}]/gu, "")
    .replace(/[^ -~]/g, (letter) => PLAIN[letter] ?? letter).replace(/\s+/g, " ").trim();
