// What the pictures share. Each is drawn afresh, at its canvas's present size.

const NAMES = ["ink", "quiet", "faint", "rule", "card", "page", "blue", "tab", "shade", "chosen"];

/** The style sheet's, in the light or the dark scheme. */
export const colours = {};

function readColours() {
  const style = getComputedStyle(document.documentElement);
  for (const name of NAMES) colours[name] = style.getPropertyValue(`--${name}`);
}
readColours();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", readColours);

/** 256 RGB colours through the stops, which are ordered by lightness so that grey serves too. */
export const ramp = (stops) => Array.from({ length: 256 }, (_, level) => {
  const at = (level / 256) * (stops.length - 1), below = Math.floor(at);
  return stops[below].map((value, c) => Math.round(value + (stops[below + 1][c] - value) * (at % 1)));
});

/** A share's place in a ramp. */
export const shade = (share) => Math.max(0, Math.min(255, Math.round(255 * share)));

export function begin(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

export function write(pen, text, x, y, align, colour = colours.quiet) {
  pen.textAlign = align;
  pen.fillStyle = colour;
  pen.fillText(text, x, y);
}

export function fill(pen, style, ...rectangle) {
  pen.fillStyle = style;
  pen.fillRect(...rectangle);
}

export function clip(pen, ...rectangle) {
  pen.beginPath();
  pen.rect(...rectangle);
  pen.clip();
}

/** It stands for what is not known. */
export function hatching(pen) {
  const tile = new OffscreenCanvas(8, 8), stripes = tile.getContext("2d");
  fill(stripes, colours.page, 0, 0, 8, 8);
  for (let n = 0; n < 8; n++) fill(stripes, colours.faint, n, 7 - n, 1, 1);
  return pen.createPattern(tile, "repeat");
}

/** Round values from `low` to `high`, at most `most` of them, and the step between them. */
export function ticks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * ([1, 2, 5].find((factor) => (high - low) / (factor * power) <= most) ?? 10);
  const first = Math.ceil(low / step), length = Math.floor(high / step) - first + 1;
  return { step, values: Array.from({ length }, (_, n) => (first + n) * step) };
}
