// Numbers as people read them. Each gives a dash for a value that is not known.

export const NOTHING = "–";

const known = (write) => (value, ...rest) =>
  Number.isFinite(value) ? write(value, ...rest) : NOTHING;

export const fixed = known((value, digits) => value.toFixed(digits).replace("-", "−"));
export const count = known((value) => value.toLocaleString("en"));
export const decibels = known((value) => `${fixed(value, 1)} dB`);

export const percent = known((share, digits = 1) => {
  const least = 10 ** -digits;
  return share > 0 && 100 * share < least ? `<${least}%` : `${(100 * share).toFixed(digits)}%`;
});

/** With more digits for a small share, as a sensor that sends 20 ms a minute has. */
export const finePercent = (share) => percent(share, share >= 0.01 || !share ? 1 : share >= 0.001 ? 2 : 3);

/** The unit that suits a frequency, as [size, prefix]. */
export const scaleOf = (hz) =>
  [[1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([size]) => Math.abs(hz) >= size) ?? [1, ""];

export const hertz = known((hz, unit = "Hz", digits = 6) => {
  const [size, prefix] = scaleOf(hz);
  return `${Number((hz / size).toFixed(digits))}\u00a0${prefix}${unit}`;
});

export const duration = known((seconds) => {
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"]];
  const [size, name] = units.find(([size]) => seconds >= size * 0.9995) ?? [1e-6, "µs"];
  return `${Number((seconds / size).toPrecision(3))} ${name}`;
});

/** Enough digits to tell the channels of an 8.33 kHz raster apart, and the same for every row. */
export const frequency = known((hz) => {
  const [size, prefix] = scaleOf(Math.min(Math.abs(hz), 1e6));
  return `${fixed(hz / size, { M: 4, k: 3 }[prefix] ?? 0)}\u00a0${prefix}Hz`;
});

export const width = known((hz) => hertz(Number(hz.toPrecision(3))));

export const ago = known((seconds) => {
  const [size, name] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(1, Math.floor(seconds / size))}\u00a0${name} ago`;
});

// Times are seconds since 1970, and are shown in the browser's zone.
const dated = (options) => {
  const { format } = new Intl.DateTimeFormat("en-GB", options);
  return known((seconds) => format(1000 * seconds));
};
export const clock = dated({ timeStyle: "medium" });
export const minute = dated({ timeStyle: "short" });
export const day = dated({ day: "numeric", month: "short" });
export const date = dated({ dateStyle: "medium" });
export const moment = known((seconds) => `${date(seconds)}, ${clock(seconds)}`);

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");

/** Of a transmission. */
export const level = ({ level_dbm: dbm, level_dbfs: dbfs }) =>
  Number.isFinite(dbm) ? `${fixed(dbm, 1)}\u00a0dBm` : Number.isFinite(dbfs) ? `${fixed(dbfs, 1)}\u00a0dBFS` : NOTHING;

export const length = ({ cut_short: cut, duration_s: seconds }) => (cut ? "≥\u00a0" : "") + duration(seconds);

const REASONS = {
  poor_fit: "poor fit",
  weak: "too weak",
  too_few_antennas: "too few antennas",
  uncalibrated: "not calibrated",
  ambiguous: "ambiguous",
};

export function bearing({ bearing_deg: deg, bearing_error_deg: error, ...rest }) {
  if (Number.isFinite(deg)) return `${fixed(deg, 1)}° ± ${fixed(Math.max(error, 0.1), 1)}°`;
  const candidates = rest.bearing_candidates_deg ?? [];
  if (candidates.length > 3) return `${candidates.length} candidates`;
  return candidates.map((each) => `${each.toFixed(0)}°`).join(" or ") || (REASONS[rest.bearing_reason] ?? NOTHING);
}
