// The list of channels.

import { $, setText } from "./dom.js";
import * as format from "./format.js";
import { FALLING, Listing, RISING } from "./listing.js";

const RANKS = { occupied: 3, idle: 1, unknown: 0 };

let nowS = 0; // by the sensor's clock

function stateCell({ state, away, in_use: inUse, age_s: age }) {
  if (!away) return { text: state, kind: state };
  return { text: `away ${format.fixed(age, 0)} s`, kind: inUse ? "unknown in-use" : "unknown" };
}

const byFrequency = (kind) => ["Frequency", (channel) => channel.center_hz, RISING, kind];
const byLast = ({ state, last_s: last }) => (state === "occupied" ? Number.MAX_VALUE : last);

const listing = new Listing($("channels"), "channel", [
  {
    sorts: [["Name", (channel) => channel.name, RISING], byFrequency("narrow")],
    cell: ({ name, center_hz: hz }) => ({ text: name, kind: "name", under: format.frequency(hz), underKind: "narrow" }),
  },
  { kind: "wide number", sorts: [byFrequency()], cell: (channel) => format.frequency(channel.center_hz) },
  {
    kind: "state",
    sorts: [["State", ({ state, in_use: inUse }) => RANKS[state] + 2 * inUse, FALLING]],
    cell: stateCell,
  },
  {
    kind: "number",
    sorts: [["Occupancy", (channel) => channel.share, FALLING]],
    cell: ({ share, interval }) => ({
      bar: share,
      text: format.percent(share),
      kind: "share",
      under: interval?.map((bound) => format.percent(bound, 0)).join(" to "),
    }),
  },
  {
    kind: "wide number",
    sorts: [["Events", (channel) => channel.events, FALLING]],
    cell: (channel) => format.count(channel.events),
  },
  {
    kind: "number ago",
    sorts: [["Last", byLast, FALLING]],
    cell: ({ state, last_s: last }) => (state === "occupied" ? "now" : format.ago(last && nowS - last)),
  },
], "Occupancy");

export function showChannels({ status, channels, counted_s: counted }) {
  nowS = status.time_ns / 1e9;
  const intervals = status.scan ? ", with 95% intervals" : "";
  setText($("counted"), counted ? `Counted since ${format.moment(counted)}${intervals}` : "Nothing is counted yet");
  listing.show(channels);
}
