// The head of the page: which sensor this is, whether it is hearing, and what is wrong.

import { $, element, setText, update } from "./dom.js";
import * as format from "./format.js";

export function showBanner(state, headline, detail = "") {
  document.body.dataset.state = state;
  setText($("headline"), headline);
  setText($("detail"), detail);
  document.title = `${$("sensor").textContent}: ${headline}`;
}

export function showGone(answeredAt) {
  const since = answeredAt ? ` since ${format.clock(answeredAt / 1000)}` : "";
  showBanner("gone", "Daemon not answering", `Nothing has come${since}. It has stopped, or the network is down. Still trying.`);
  showFaults([]);
}

/** Only a fault's coming and going is announced to a screen reader, and not its age. */
function showFaults(faults) {
  const list = $("advice");
  update(list, faults.map(([text]) => text), (texts) => texts.map((text) =>
    element("li", {}, format.sentence(text), " ", element("span", { ariaLive: "off" }))));
  faults.forEach(([, ageS], row) =>
    setText(list.children[row].lastChild, ageS === null ? "" : `Last seen ${format.ago(ageS)}.`));
}

function describe({ source, scan, site, detector, false_alarm: falseAlarm, antennas }) {
  if (source.sample_rate_hz === null) return source.driver;
  return [
    site?.description,
    source.hardware || source.driver,
    format.plural(antennas.length, "antenna"),
    scan ? [scan.low_hz, scan.high_hz].map((hz) => format.hertz(hz, "Hz", 3)).join(" to ") : format.hertz(source.center_hz),
    format.hertz(source.sample_rate_hz, "S/s"),
    `${detector} at ${Number((100 * falseAlarm).toPrecision(3))}% false alarms`,
  ].filter(Boolean).join(" · ");
}

export function showHeader({ status, trouble, faults }) {
  const { source, samples, summary } = status;
  setText($("sensor"), status.sensor);
  setText($("tuning"), describe(status));
  // A fault that gives the source's state at more length is said once, in the banner.
  const cause = faults.find(([text]) => trouble === summary && text.includes(source.reason || summary));
  const starting = trouble === summary && source.state === "connecting" && !source.failures && !samples.read;
  if (starting) showBanner("starting", "Starting", format.sentence(cause?.[0] ?? source.reason));
  else if (trouble) showBanner("stale", "No fresh data", format.sentence(cause?.[0] ?? trouble));
  else if (faults.length) showBanner("faulty", "Live", "but it needs attention");
  else showBanner("live", "Live", "hearing properly");
  showFaults(faults.filter((fault) => fault !== cause));
}
