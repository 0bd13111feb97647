// The radio's state, and how well the daemon keeps up with it.

import { $, element, update } from "./dom.js";
import * as format from "./format.js";

export function showSource({ status, gone, live, nowS, started_s: started, clipped_s: clipped }) {
  const { source, scan, samples } = status, now = (value) => (live ? value : null);
  const figures = [
    ["State", gone ? "unknown" : source.state],
    ["Running since", format.moment(started)],
    ...source.sample_rate_hz === null ? [] : [
      ["Decision latency", format.duration(now(status.latency_s))],
      ["Processing load", format.percent(now(status.load), 0)],
      ["Measured rate", format.hertz(now(source.measured_rate_hz), "S/s", 3)],
      ["Gain", format.decibels(source.gain_db)],
      ["Last clipped", clipped === null ? "not at this gain" : format.ago(nowS - clipped)],
      ["Time classified", format.percent(samples.classified / (samples.classified + samples.dropped + samples.unusable))],
      ["Samples dropped", format.count(samples.dropped)],
    ],
    ["Radio failures", format.count(source.failures)],
    ...scan ? [
      ["Tuned to", format.hertz(now(scan.tuned_hz), "Hz", 3)],
      ["Steps", format.count(scan.steps)],
      ["Revisit time", format.duration(scan.revisit_s || null)],
      ["Passes", format.count(scan.passes)],
    ] : [],
  ];
  update($("health"), figures, () => figures.map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value))));
}
