// The three pictures. Each is drawn afresh from its arguments, at the canvas's present size.

import { fixed, scaleOf } from "./format.js";

export const ROW_MS = 250;
export const ROWS = 120;

const LEFT = 42; // room for the labels of both vertical axes
const INK = "#16202e", QUIET = "#526074", RULE = "#dfe5ed", BLUE = "#2161a0";
const LEAST_BUSY = 0.01; // of a scan's latest visit, for a channel to stay shaded
const STATES = {
  occupied: { mark: "●", tab: "#b85a00", text: "#fff", shade: "#f59f2b38" },
  idle: { mark: "○", tab: "#e3e9f0", text: INK, shade: "#5260740f" },
  unknown: { mark: "?", text: INK, shade: "#0000" },
};

/** 256 RGB colours through the stops, which are ordered by lightness so that grey serves too. */
const ramp = (stops) => Array.from({ length: 256 }, (_, level) => {
  const at = (level / 256) * (stops.length - 1), below = Math.floor(at);
  return stops[below].map((value, c) => Math.round(value + (stops[below + 1][c] - value) * (at % 1)));
});
const HEAT = ramp([[8, 16, 44], [24, 66, 128], [32, 138, 158], [136, 204, 112], [252, 232, 96]]);
const HEAT_PIXELS = new Uint32Array(Uint8Array.from(HEAT.flatMap((rgb) => [...rgb, 255])).buffer);
const BLUES = ramp([[243, 247, 251], [111, 171, 214], [33, 97, 160], [10, 31, 66]]);
const level = (share) => Math.max(0, Math.min(255, Math.round(255 * share)));

function begin(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

function write(pen, text, x, y, align, colour = QUIET) {
  pen.textAlign = align;
  pen.fillStyle = colour;
  pen.fillText(text, x, y);
}

function fill(pen, style, ...rectangle) {
  pen.fillStyle = style;
  pen.fillRect(...rectangle);
}

function clipToPlot(pen, width, height) {
  pen.beginPath();
  pen.rect(LEFT, 0, width - LEFT, height);
  pen.clip();
}

function hatching(pen) {
  const tile = new OffscreenCanvas(8, 8), stripes = tile.getContext("2d");
  fill(stripes, "#f3f5f8", 0, 0, 8, 8);
  for (let n = 0; n < 8; n++) fill(stripes, "#b9c3d0", n, 7 - n, 1, 1);
  return pen.createPattern(tile, "repeat");
}

/** Round values from `low` to `high`, at most `most` of them, and the step between them. */
function ticks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= most);
  const first = Math.ceil(low / step), length = Math.floor(high / step) - first + 1;
  return { step, values: Array.from({ length }, (_, n) => (first + n) * step) };
}

const frequencyAxis = ([low, high], width) => (hz) =>
  LEFT + ((hz - low) / (high - low)) * (width - LEFT);
export const edges = (channel) =>
  [-0.5, 0.5].map((side) => channel.center_hz + side * channel.bandwidth_hz);

/**
 * `scene` has `band` and `view` ([low, high] in Hz), `channels`, the newest `spectrum` or null,
 * the `peak` trace, `floor` (dBFS), `rows`: the waterfall, newest first, with holes, and `tuned`:
 * the band that a scan is at. A bin that a scan has not heard is not a finite number.
 */
export function drawSpectrum(canvas, scene) {
  const { pen, width, height } = begin(canvas), x = frequencyAxis(scene.view, width);
  const top = 24, bottom = height - 22;
  const low = 5 * Math.floor(scene.floor / 5) - 5;
  const high = Math.max(low + 30, 10 * Math.ceil(Math.max(...scene.peak) / 10));
  const y = (dbfs) => bottom - (Math.max(0, dbfs - low) / (high - low)) * (bottom - top);

  write(pen, "dBFS", LEFT - 6, 10, "right");
  for (const dbfs of ticks(low, high, 6).values) {
    fill(pen, RULE, LEFT, Math.round(y(dbfs)), width, 1);
    write(pen, fixed(dbfs, 0), LEFT - 6, y(dbfs), "right");
  }
  const [size, prefix] = scaleOf(Math.min(Math.max(...scene.view.map(Math.abs)), 1e6));
  const { step, values } = ticks(...scene.view, Math.max(3, width / 80));
  const digits = Math.max(0, Math.ceil(-Math.log10(step / size) - 1e-9));
  write(pen, `${prefix}Hz`, LEFT - 6, height - 9, "right");
  for (const hz of values) {
    const label = fixed(hz / size, digits), half = pen.measureText(label).width / 2;
    fill(pen, RULE, Math.round(x(hz)), top, 1, bottom - top + 4);
    if (x(hz) - half > LEFT && x(hz) + half < width) write(pen, label, x(hz), height - 9, "center");
  }

  clipToPlot(pen, width, height);
  drawChannels(pen, scene.channels, x, top, bottom);
  if (scene.tuned) {
    const [from, to] = scene.tuned.map(x);
    fill(pen, BLUE, from, bottom - 1, Math.max(3, to - from), 4);
  }
  for (const [trace, colour] of [[scene.peak, "#aab4c2"], [scene.spectrum ?? [], BLUE]]) {
    const binHz = (scene.band[1] - scene.band[0]) / trace.length;
    pen.beginPath();
    trace.forEach((dbfs, bin) => {
      const draw = Number.isFinite(trace[bin - 1]) ? "lineTo" : "moveTo";
      if (Number.isFinite(dbfs)) pen[draw](x(scene.band[0] + bin * binHz), y(dbfs));
    });
    pen.strokeStyle = colour;
    pen.lineJoin = "round";
    pen.stroke();
  }
}

/**
 * An occupied channel's tab is dark, an idle one's light, an unknown one's hatched.
 * To fit its name, a tab may spread halfway to its neighbours.
 */
function drawChannels(pen, channels, x, top, bottom) {
  const hatch = hatching(pen);
  const spans = channels.map((channel) => [...edges(channel).map(x), channel]).sort(([a], [b]) => a - b);
  spans.forEach(([from, to, { name, state, occupancy, age_s: age }], index) => {
    const style = STATES[state], middle = (from + to) / 2;
    const own = Math.max(1, to - from - (to - from > 4 ? 1 : 0));
    const before = spans[index - 1]?.[1] ?? 2 * LEFT - from;
    const after = spans[index + 1]?.[0] ?? 2 * pen.canvas.clientWidth - to;
    const room = own + Math.max(0, Math.min(from - before, after - to));
    const label = [`${style.mark} ${name}`, name, style.mark, ""]
      .find((text) => pen.measureText(text).width < room);
    const tab = Math.min(room, Math.max(own, pen.measureText(label).width + 10));
    const { shade } = Number.isFinite(age) && occupancy > LEAST_BUSY ? STATES.occupied : style;
    fill(pen, shade, middle - own / 2, top - 4, own, bottom - top + 4);
    fill(pen, style.tab ?? hatch, middle - tab / 2, 0, tab, top - 4);
    write(pen, label, middle, 10, "center", style.text);
  });
}

export function drawWaterfall(canvas, scene) {
  const { pen, width, height } = begin(canvas), x = frequencyAxis(scene.view, width);
  for (const seconds of [0, 10, 20, 30]) {
    const y = Math.max(6, Math.min(height - 6, (seconds * 1000 / ROW_MS / ROWS) * height));
    write(pen, seconds ? `−${seconds} s` : "now", LEFT - 6, y, "right");
  }
  clipToPlot(pen, width, height);
  fill(pen, hatching(pen), 0, 0, width, height);
  const bins = scene.peak.length;
  if (!bins) return;

  const range = Math.max(20, Math.min(50, Math.max(...scene.peak) - scene.floor));
  const image = new ImageData(bins, ROWS), pixels = new Uint32Array(image.data.buffer);
  scene.rows.forEach(({ spectrum }, age) => {
    for (let bin = 0; bin < bins; bin++) {
      if (Number.isNaN(spectrum[bin])) continue;
      pixels[age * bins + bin] = HEAT_PIXELS[level((spectrum[bin] - scene.floor + 3) / range)];
    }
  });
  const heat = new OffscreenCanvas(bins, ROWS);
  heat.getContext("2d").putImageData(image, 0, 0);
  const [from, to] = scene.band.map(x), halfBin = (to - from) / bins / 2;
  pen.imageSmoothingEnabled = (to - from) * devicePixelRatio < bins;
  pen.drawImage(heat, from - halfBin, 0, to - from + halfBin, height);

  const line = width > 500 ? 2 : 1;
  scene.rows.forEach((row, age) => {
    const [y, below] = [age, age + 1].map((n) => Math.round((n * height) / ROWS));
    for (const [low, high] of row.occupied) {
      for (const at of [x(low) - line, x(high)]) fill(pen, "#fff", Math.round(at), y, line, below - y);
    }
  });
}

/** `matrix` holds magnitudes from 0 to 1, or null where they are not known. */
export function drawMatrix(canvas, matrix, antennas) {
  const { pen, width } = begin(canvas), margin = 18, cell = Math.min(80, (width - margin) / antennas);
  const gap = cell > 10 ? 1 : 0, hatch = hatching(pen);
  for (let row = 0; row < antennas; row++) {
    if (row % Math.ceil(18 / cell) === 0) {
      write(pen, row, margin - 4, margin + (row + 0.5) * cell, "right");
      write(pen, row, margin + (row + 0.5) * cell, 8, "center");
    }
    for (let column = 0; column < antennas; column++) {
      const value = matrix?.[row]?.[column] ?? null;
      const [x, y] = [column, row].map((n) => margin + n * cell);
      const colour = value === null ? hatch : `rgb(${BLUES[level(value)]})`;
      fill(pen, colour, x, y, cell - gap, cell - gap);
      if (value !== null && cell > 28) {
        write(pen, value.toFixed(2), x + cell / 2, y + cell / 2, "center", value > 0.5 ? "#fff" : INK);
      }
    }
  }
}
