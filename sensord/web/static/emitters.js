// The list of emitters, which the daemon finds among the signals in its history.

import { $, setText } from "./dom.js";
import * as format from "./format.js";
import { FALLING, Listing, RISING } from "./listing.js";

const VARIOUS_DEG = 15;

let unit = "dBFS", sinceS = 0, nowS = 0;

const sorted = (title, key, direction = FALLING) => [[title, (emitter) => emitter[key], direction]];

const listing = new Listing($("emitters"), "emitter", [
  {
    sorts: sorted("Frequency", "center_hz", RISING),
    cell: ({ center_hz: hz, bandwidth_hz: width, steady_line: line }) =>
      ({ text: format.frequency(hz), kind: "name", under: line ? "steady line" : `${format.width(width)} wide` }),
  },
  {
    kind: "number",
    sorts: sorted("Duty cycle", "duty_cycle"),
    cell: ({ duty_cycle: share }) => ({ bar: share, text: format.finePercent(share), kind: "share" }),
  },
  { kind: "wide number", sorts: sorted("Signals", "count"), cell: (emitter) => format.count(emitter.count) },
  {
    kind: "number",
    sorts: sorted("Level", "level_db"),
    cell: ({ level_db: level }) => format.level({ [`level_${unit.toLowerCase()}`]: level }),
  },
  {
    kind: "wide number array",
    sorts: sorted("Bearing", "bearing_deg", RISING),
    cell: ({ bearing_deg: deg, bearing_spread_deg: spread }) =>
      (deg === null ? format.NOTHING : spread > VARIOUS_DEG ? "various" : `${format.fixed(deg, 0)}°`),
  },
  { kind: "number ago", sorts: sorted("Last", "last_s"), cell: (emitter) => format.ago(nowS - sinceS - emitter.last_s) },
], "Duty cycle");
listing.part("search").placeholder = "MHz, or a range";

export function showEmitters(answer, status) {
  ({ unit, since_s: sinceS } = answer);
  nowS = status.time_ns / 1e9;
  const omitted = answer.omitted_signals ? `, with ${format.plural(answer.omitted_signals, "signal")} left out` : "";
  setText($("grouped"), answer.notice ? "" : `Since ${format.moment(sinceS)}${omitted}`);
  setText($("emitters-notice"), answer.notice ? `${answer.notice} Emitters are found in it.` : "");
  $("emitters").classList.toggle("unanswered", Boolean(answer.notice));
  listing.show(answer.emitters);
}
