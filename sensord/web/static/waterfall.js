// The waterfall, with a box around each signal and lines beside each event.

import { begin, clip, fill, hatching, ramp, shade, write } from "./canvas.js";
import { edges } from "./choice.js";
import { ROWS, ROW_S, SPAN_S } from "./recent.js";
import { LEFT, view } from "./view.js";

const HEAT = ramp([[8, 16, 44], [24, 66, 128], [32, 138, 158], [136, 204, 112], [252, 232, 96]]);
const HEAT_PIXELS = new Uint32Array(Uint8Array.from(HEAT.flatMap((rgb) => [...rgb, 255])).buffer);
const EVENT = "#ffffff", SIGNAL = "#ff6ec7";
const MARGIN_PX = 1.5, LEAST_PX = 3;

/** Where a transmission is drawn on a canvas of this size, as [left, top, right, bottom]. */
export function boxOf(heard, nowS, { clientWidth: width, clientHeight: height }) {
  const [left, right] = edges(heard).map(view.axis(width));
  const [top, bottom] = [heard.ended, heard.began].map((at) =>
    Math.max(-LEAST_PX, Math.min(height + LEAST_PX, ((nowS - at) / SPAN_S) * height)));
  return [left - MARGIN_PX, top, right + MARGIN_PX, Math.max(bottom, top + LEAST_PX)];
}

/**
 * `scene` has `rows`, a level for each pixel, by age and with holes; `floor` and `top` in dBFS;
 * `heard`, the transmissions to mark; and `nowS`, the time at the top.
 */
export function drawWaterfall(canvas, scene) {
  const { pen, width, height } = begin(canvas);
  for (let seconds = 0; seconds <= ROWS * ROW_S; seconds += 10) {
    const y = Math.max(6, Math.min(height - 6, (seconds / SPAN_S) * height));
    write(pen, seconds ? `−${seconds} s` : "now", LEFT - 6, y, "right");
  }
  clip(pen, LEFT, 0, width, height);
  fill(pen, hatching(pen), 0, 0, width, height);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(heatMap(scene), LEFT, 0, width - LEFT, height);

  const events = new Path2D(), signals = new Path2D();
  const seen = seenSince(scene.rows, height);
  for (const heard of scene.heard) {
    const [left, top, right, bottom] = boxOf(heard, scene.nowS, canvas).map((px) => Math.floor(px) + 0.5);
    if (heard.channel) {
      for (const x of [left, right]) events.rect(x - 0.5, top, 1, Math.max(0, Math.min(bottom, seen) - top));
    } else {
      signals.rect(left, top, right - left, bottom - top);
    }
  }
  pen.fillStyle = EVENT;
  pen.fill(events);
  pen.strokeStyle = SIGNAL;
  pen.stroke(signals);
}

/** How far down the picture reaches. White lines would not show on the hatching below that. */
const seenSince = (rows, height) => (rows.length / ROWS) * height;

function heatMap({ rows, peak, floor, top }) {
  const columns = peak.length, range = Math.max(20, Math.min(50, top - floor));
  const image = new ImageData(columns, ROWS), pixels = new Uint32Array(image.data.buffer);
  rows.forEach((levels, age) => {
    for (let n = 0; n < columns; n++) {
      if (!Number.isNaN(levels[n])) pixels[age * columns + n] = HEAT_PIXELS[shade((levels[n] - floor + 3) / range)];
    }
  });
  const heat = new OffscreenCanvas(columns, ROWS);
  heat.getContext("2d").putImageData(image, 0, 0);
  return heat;
}
