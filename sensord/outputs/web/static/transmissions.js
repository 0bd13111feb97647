// The columns that every list of transmissions shares, and the lists of the latest ones.

import { choiceOf } from "./choice.js";
import { $, setText } from "./dom.js";
import * as format from "./format.js";
import { Table } from "./table.js";

export const BEGAN = {
  title: "Began",
  cell: ({ start_s: start }) => ({ text: format.clock(start), under: format.date(start) }),
};
export const LENGTH = { title: "Duration", kind: "number", cell: format.length };
export const LEVEL = {
  title: "Level",
  kind: "number",
  cell: (heard) => ({ text: format.level(heard), under: `SNR ${format.decibels(heard.snr_db)}` }),
};
export const CLIP = {
  title: "Clip",
  kind: "clip",
  cell({ clip, no_file: missing }) {
    if (!clip || missing) return { text: clip ? "no file" : format.NOTHING, kind: "quiet" };
    const link = (part) => [part, `clip?${new URLSearchParams({ file: `${clip}.sigmf-${part}` })}`];
    return { links: ["data", "meta"].map(link) };
  },
};

/** The frequency is always given, as it alone tells two channels of one name apart. */
export function nameCell({ channel, center_hz: hz, bandwidth_hz: width }) {
  const [text, under] = channel ? [channel, format.frequency(hz)] : [format.frequency(hz), `${format.width(width)} wide`];
  return { text, kind: "name", under };
}

const NAME = { title: "Channel or signal", cell: nameCell };
const recent = new Table($("events"), [BEGAN, NAME, LENGTH, LEVEL], { choice: choiceOf });
const clips = new Table($("clips"), [BEGAN, NAME, LENGTH, CLIP], { choice: choiceOf });

export function showRecent(tables, { clips: counts }) {
  if (!recent.held) recent.fill(tables.recent);
  $("no-events").hidden = recent.items.length > 0;
  $("saved").hidden = !counts;
  if (!counts) return;
  if (!clips.held) clips.fill(tables.clips);
  const missed = Object.entries(counts.skipped).map(([why, count]) => `, ${format.count(count)} skipped (${why})`);
  const megabytes = format.count(Math.round(counts.stored_bytes / 1e6));
  setText($("clip-counts"), `${format.count(counts.saved)} saved${missed.join("")}. The folder holds ${megabytes} MB.`);
}
