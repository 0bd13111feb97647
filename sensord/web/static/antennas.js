// Each antenna's level and verdict, and the covariance between them.

import { begin, fill, hatching, ramp, shade, write } from "./canvas.js";
import { chosen } from "./choice.js";
import { $, setText } from "./dom.js";
import * as format from "./format.js";
import { Table } from "./table.js";

const BLUES = ramp([[243, 247, 251], [111, 171, 214], [33, 97, 160], [10, 31, 66]]);

const table = new Table($("antennas"), [
  { title: "No.", cell: ({ index }) => `${index}` },
  {
    title: "Level, dBFS",
    kind: "number",
    cell: ({ power_dbfs: power }) => ({ bar: 1 + (power ?? -80) / 80, text: format.fixed(power, 1), kind: "share" }),
  },
  { title: "Clipped", kind: "number", cell: ({ clipped }) => format.percent(clipped, 2) },
  {
    title: "Verdict",
    cell: ({ verdict }) => ({ text: verdict, kind: ["good", "unknown"].includes(verdict) ? verdict : "fault" }),
  },
]);

/** Whose covariance is shown: the chosen channel's, or that of one which holds the chosen emitter. */
export function watchedChannel(channels) {
  const holding = channels.filter((each) => Math.abs(each.center_hz - chosen?.center_hz) <= each.bandwidth_hz / 2);
  return (holding.find(({ name }) => name === chosen.name) ?? holding[0])?.name;
}

export function showAntennas({ status: { antennas }, verdicts, live, gone, channels, covariance }) {
  table.fill(antennas.map((antenna, index) =>
    ({ ...(live && antenna), index, verdict: gone ? "unknown" : verdicts[index] })));
  $("array").hidden = antennas.length < 2;
  if (!$("matrix").clientWidth) return;
  setText($("watched"), watchedChannel(channels) ?? "");
  drawMatrix($("matrix"), live ? covariance : null, antennas.length);
}

/** `matrix` holds magnitudes from 0 to 1, or null where they are not known. */
function drawMatrix(canvas, matrix, antennas) {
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
      fill(pen, value === null ? hatch : `rgb(${BLUES[shade(value)]})`, x, y, cell - gap, cell - gap);
      if (value !== null && cell > 28) {
        write(pen, value.toFixed(2), x + cell / 2, y + cell / 2, "center", value > 0.5 ? "#fff" : "#16202e");
      }
    }
  }
}
