// The spectrum, under a tab for each channel and a bar of its occupancy.

import { begin, clip, colours, fill, hatching, ticks, write } from "./canvas.js";
import { chosen, edges } from "./choice.js";
import { fixed, scaleOf } from "./format.js";
import { LEFT, view } from "./view.js";

const TABS = 20, BARS = 18, AXIS = 22; // heights
const MARKS = { occupied: "●", idle: "○", unknown: "?" };
const LEAST_LABEL_PX = 10;

/**
 * `scene` has the `channels` in view, in order of frequency; `newest` and `peak`, a level for each
 * pixel or NaN; `floor` and `top` in dBFS; and `tuned`, the band that a scan is at.
 */
export function drawSpectrum(canvas, scene) {
  const { pen, width, height } = begin(canvas), x = view.axis(width);
  const top = TABS + BARS + 8, bottom = height - AXIS;
  const low = 5 * Math.floor(scene.floor / 5) - 5;
  const high = Math.max(low + 30, 10 * Math.ceil(scene.top / 10));
  const y = (dbfs) => bottom - (Math.max(0, dbfs - low) / (high - low)) * (bottom - top);

  for (const dbfs of ticks(low, high, 6).values) {
    fill(pen, colours.rule, LEFT, Math.round(y(dbfs)), width, 1);
    write(pen, fixed(dbfs, 0), LEFT - 6, y(dbfs), "right");
  }
  write(pen, "use", LEFT - 6, TABS + BARS / 2, "right");
  drawFrequencies(pen, x, width, top, bottom);

  clip(pen, LEFT, 0, width, height);
  drawChannels(pen, scene.channels, x, bottom);
  write(pen, "dBFS", LEFT + 4, top + 8, "left");
  if (scene.tuned) {
    const [from, to] = scene.tuned.map(x);
    fill(pen, colours.blue, from, bottom - 1, Math.max(3, to - from), 4);
  }
  for (const [trace, colour] of [[scene.peak, colours.faint], [scene.newest ?? [], colours.blue]]) {
    const each = (width - LEFT) / trace.length;
    pen.beginPath();
    trace.forEach((dbfs, n) => {
      const draw = Number.isFinite(trace[n - 1]) ? "lineTo" : "moveTo";
      if (Number.isFinite(dbfs)) pen[draw](LEFT + (n + 0.5) * each, y(dbfs));
    });
    pen.strokeStyle = colour;
    pen.lineJoin = "bevel";
    pen.stroke();
  }
  if (chosen) drawChoice(pen, edges(chosen).map(x), bottom);
}

function drawFrequencies(pen, x, width, top, bottom) {
  const [size, prefix] = scaleOf(Math.min(Math.max(...view.range.map(Math.abs)), 1e6));
  const { step, values } = ticks(...view.range, Math.max(6, width / 80));
  const digits = Math.max(0, Math.ceil(-Math.log10(step / size) - 1e-9));
  write(pen, `${prefix}Hz`, LEFT - 6, bottom + 13, "right");
  for (const hz of values) {
    const label = fixed(hz / size, digits), half = pen.measureText(label).width / 2;
    fill(pen, colours.rule, Math.round(x(hz)), top, 1, bottom - top + 4);
    if (x(hz) - half > LEFT && x(hz) + half < width) write(pen, label, x(hz), bottom + 13, "center");
  }
}

/** A pointer on the axis, which stays visible however narrow the choice is. */
function drawChoice(pen, [from, to], bottom) {
  const middle = (from + to) / 2;
  fill(pen, colours.chosen, from, TABS, Math.max(1, to - from), bottom - TABS);
  pen.fillStyle = colours.ink;
  pen.fill(new Path2D(`M${middle},${bottom - 2}l5,8h-10z`));
}

/**
 * An occupied channel's tab is dark, an idle one's light, an unknown one's hatched. Those in use
 * are drawn last and at least 2 px wide, so that one among thousands shows.
 */
function drawChannels(pen, channels, x, bottom) {
  const spans = channels.map((channel) => edges(channel).map(x));
  const tabs = { unknown: new Path2D(), idle: new Path2D(), occupied: new Path2D() };
  const shaded = new Path2D(), bars = new Path2D(), labels = [];
  const busiest = channels.reduce((most, { share }) => Math.max(most, share), 0.05);
  let edge = { state: "", right: 0 };
  channels.forEach(({ name, state, in_use: inUse, share }, index) => {
    const [from, to] = spans[index], middle = (from + to) / 2;
    const busy = state === "occupied" || inUse;
    const own = Math.max(busy ? 2 : 1, to - from - (to - from > 4 ? 1 : 0));
    // To fit its name, a tab may spread halfway to its neighbours.
    const clear = Math.min(from - (spans[index - 1]?.[1] ?? 2 * LEFT - from),
      (spans[index + 1]?.[0] ?? 2 * pen.canvas.clientWidth - to) - to);
    const room = own + Math.max(0, clear);
    const label = room < LEAST_LABEL_PX ? "" : [`${MARKS[state]} ${name}`, name, MARKS[state], ""]
      .find((text) => pen.measureText(text).width < room);
    const tab = label ? Math.min(room, Math.max(own, pen.measureText(label).width + 10)) : own;
    if (label) labels.push([label, middle, state]);
    if (state !== edge.state || middle + tab / 2 > edge.right + 0.5) { // many share a pixel
      tabs[state].rect(middle - tab / 2, 0, tab, TABS);
      edge = { state, right: middle + tab / 2 };
    }
    if (inUse) tabs.occupied.rect(middle - own / 2, TABS - 4, own, 4);
    if (busy) shaded.rect(middle - own / 2, TABS, own, bottom - TABS);
    const tall = ((BARS - 2) * share) / busiest, wide = Math.max(2, own);
    if (tall > 0.5) bars.rect(middle - wide / 2, TABS + BARS - tall, wide, tall);
  });
  const layers = [[hatching(pen), tabs.unknown], [colours.rule, tabs.idle], [colours.tab, tabs.occupied],
    [colours.shade, shaded], [colours.quiet, bars]];
  for (const [style, path] of layers) {
    pen.fillStyle = style;
    pen.fill(path);
  }
  for (const [label, middle, state] of labels) {
    write(pen, label, middle, TABS / 2, "center", state === "occupied" ? "#fff" : colours.ink);
  }
}
