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

export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");
