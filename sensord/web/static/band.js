// The panel of the spectrum and the waterfall.

import { choose, edges, onChoice } from "./choice.js";
import { $, setText } from "./dom.js";
import * as format from "./format.js";
import { steer } from "./gestures.js";
import { probe, showReadout } from "./readout.js";
import { ROWS, ROW_S, recent } from "./recent.js";
import { drawSpectrum } from "./spectrum.js";
import { LEFT, view } from "./view.js";
import { drawWaterfall } from "./waterfall.js";

const LEAST_SPAN = 1 / 64; // of the sample rate: 16 bins

let sensor = null, scene = null, pointer = null;
let planned = null; // the range around the channels
let stale = false; // a frame has been asked for

const around = (hz, rateHz) => [hz - rateHz / 2, hz + rateHz / 2];

/** A new band starts afresh, on the channels if they take up less than half of it. */
function fitView({ status: { source, scan }, channels }) {
  const band = scan ? [scan.low_hz, scan.high_hz] : around(source.center_hz, source.sample_rate_hz);
  const low = channels.reduce((least, each) => Math.min(least, edges(each)[0]), Infinity);
  const high = channels.reduce((most, each) => Math.max(most, edges(each)[1]), -Infinity);
  const margin = Math.max((high - low) / 8, source.sample_rate_hz * LEAST_SPAN);
  const before = `${view.band} ${planned}`;
  planned = channels.length && high - low < (band[1] - band[0]) / 2 ? [low - margin, high + margin] : null;
  $("to-channels").hidden = !planned;
  if (before === `${band} ${planned}`) return;
  Object.assign(view, { band, leastHz: source.sample_rate_hz * LEAST_SPAN });
  view.set(planned ?? band);
}

function compose({ status: { source, scan }, channels, live, nowS }) {
  const columns = Math.max(1, $("spectrum").clientWidth - LEFT), [low, high] = view.range;
  const inView = (each) => Math.abs(each.center_hz - (low + high) / 2) < (each.bandwidth_hz + high - low) / 2;
  const newest = live ? recent.rows.at(-1) : undefined, topS = newest?.at ?? nowS;
  const rows = [], peak = new Float32Array(columns).fill(-Infinity);
  for (const row of recent.rows) {
    const levels = row.across(view.range, columns);
    const [first, end] = [row.at, row.since].map((at) => Math.round((topS - at) / ROW_S));
    for (let age = Math.max(0, first); age < Math.min(end, ROWS); age++) rows[age] = levels;
    for (let n = 0; n < columns; n++) if (levels[n] > peak[n]) peak[n] = levels[n];
  }
  const floors = Float32Array.from(recent.rows, (row) => row.floor).sort();
  const marked = (heard) => $(heard.channel ? "mark-events" : "mark-signals").checked && (live || heard.ended < Infinity);
  return {
    channels: channels.filter(inView).sort((a, b) => a.center_hz - b.center_hz),
    heard: [...recent.heard.values()].filter((heard) => inView(heard) && marked(heard)),
    tuned: scan && live ? around(scan.tuned_hz, source.sample_rate_hz) : null,
    newest: newest?.across(view.range, columns),
    rows,
    peak,
    floor: floors[floors.length >> 3] ?? -60,
    top: Math.max(...peak),
    nowS: topS,
  };
}

function draw() {
  stale = false;
  if (!$("plots").clientWidth) return; // hidden since the frame was asked for
  scene = compose(sensor);
  drawSpectrum($("spectrum"), scene);
  drawWaterfall($("waterfall"), scene);
  showReadout(scene, pointer);
  setText($("range"), view.range.map(format.frequency).join(" to "));
}

/** However many events come between two frames, the pictures are drawn once. */
function redraw() {
  if (sensor && !stale) requestAnimationFrame(draw);
  stale = Boolean(sensor);
}

export function showBand(latest) {
  sensor = latest;
  fitView(sensor);
  redraw();
}

steer($("plots"), (at) => {
  pointer = at;
  if (scene) showReadout(scene, pointer);
}, (at) => {
  const choice = scene && probe(scene, at)?.choice;
  if (choice) choose(choice, "plot");
});
view.onChange(redraw);
onChoice(redraw);
$("band").addEventListener("input", redraw);
$("zoom-in").addEventListener("click", () => view.zoom(2));
$("zoom-out").addEventListener("click", () => view.zoom(1 / 2));
$("to-band").addEventListener("click", () => view.set(view.band));
$("to-channels").addEventListener("click", () => view.set(planned));
